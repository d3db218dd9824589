"""Routes for keys."""

from backend.access.schemas import CreatedKey, Key, NewKey
from backend.schemas.base import Page, PageQuery
from backend.web.api.access import ADMIN, service
from backend.web.api.blueprint import Routes

blueprint = Routes("keys")


@blueprint.add("POST", "/keys", ADMIN, status=201)
def create_key(body: NewKey) -> CreatedKey:
    """Create a key, which is shown once"""
    return service().keys.create(body)


@blueprint.add("GET", "/keys", ADMIN)
def list_keys(query: PageQuery) -> Page[Key]:
    """List the keys"""
    return service().keys.page(query)


@blueprint.add("DELETE", "/keys/<key_id>", ADMIN)
def revoke_key(key_id: str) -> None:
    """Revoke a key, unless it is the last admin key"""
    service().keys.revoke(key_id)
