"""The route that erases a user."""

from werkzeug.routing import BaseConverter

from backend.experiments import erasure
from backend.web.api.access import ADMIN, service
from backend.web.api.blueprint import Routes


class _AnyText(BaseConverter):
    """Flask's `path` takes no slash at the start and no line break, and an id may hold both."""

    regex = r"[\s\S]+"
    part_isolating = False


blueprint = Routes("users")
blueprint.record_once(lambda state: state.app.url_map.converters.update(text=_AnyText))


@blueprint.add("DELETE", "/users/<text:user_id>", ADMIN)
def erase_user(user_id: str) -> None:
    """Erase a user's id and its aliases everywhere. Tallies stay"""
    erasure.erase_user(service(), user_id)
