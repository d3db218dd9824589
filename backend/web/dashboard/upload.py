"""An uploaded catalog, read with the corrections that the form holds."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from backend.catalog import ROLES, Catalog, CatalogError, Column, read_catalog


@dataclass(frozen=True)
class Upload:
    """With both a `catalog` and an `error`, the corrections are what could not be read."""

    digest: str
    catalog: Catalog | None
    error: str | None = None


def read_upload(data: bytes, form: Mapping[str, str]) -> Upload:
    options: dict[str, Any] = {
        "id": form.get("id_column", "").strip() or None,
        "sheet": form.get("sheet", "").strip() or None,
        "decimal": form["decimal"] if form.get("decimal") in (".", ",") else None,
    }
    digest = hashlib.sha256(data + ascii(options).encode()).hexdigest()[:16]
    try:
        guessed = read_catalog(data, **options)
    except CatalogError as error:
        return Upload(digest, None, str(error))
    # The form's roles are by position, so those of another file mean nothing.
    roles = _corrections(guessed.columns, form) if form.get("digest") == digest else {}
    if not roles:
        return Upload(digest, guessed)
    if "id" in roles.values():
        options["id"] = None
    try:
        return Upload(digest, read_catalog(data, roles=roles, **options))
    except CatalogError as error:
        columns = [_with_role(column, roles.get(column.name)) for column in guessed.columns]
        return Upload(digest, replace(guessed, columns=columns), str(error))


def _corrections(guessed: list[Column], form: Mapping[str, str]) -> dict[str, str]:
    roles, just_changed = {}, set()
    for index, column in enumerate(guessed):
        role = form.get(f"role-{index}", column.role)
        if role != form.get(f"shown-{index}", role):
            just_changed.add(column.name)
        if role != column.role or column.name in just_changed:
            roles[column.name] = role
    # Only one column is the id, and one the name: a new choice displaces the old.
    taken = {roles[name] for name in just_changed} & {"id", "name"}
    return {name: role for name, role in roles.items() if name in just_changed or role not in taken}


def _with_role(column: Column, wanted: str | None) -> Column:
    role = next((role for role in ROLES if role == wanted), None)
    return column if role is None else replace(column, role=role, reason="chosen")
