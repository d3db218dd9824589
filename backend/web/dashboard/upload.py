"""The arms that the form holds: a file or typed names, read with the form's corrections."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, takewhile
from typing import Any

from pydantic import Json, TypeAdapter, ValidationError
from werkzeug.datastructures import FileStorage

from backend.catalog import Catalog, CatalogError, Column, ColumnsError, Role, Source, read_catalog
from backend.catalog.names import is_table, read_names
from backend.catalog.room import MAX_ROWS
from backend.errors import Invalid
from backend.experiments.factors import Factors, arms_of, parse_factors
from backend.schemas.base import Input, explain
from backend.storage.idempotency import fingerprint_of
from backend.web.dashboard.forms import checked
from backend.web.dashboard.typed_numbers import typed_count
from linbai.limits import MAX_ARMS


class _Roles(Input):
    """By column name, so that they outlast an edit of the file or another way of reading it."""

    chosen: Json[dict[str, Role]]
    changed: dict[str, Role]


@dataclass(frozen=True)
class Upload:
    """Has a `catalog` or an `error`. Even then it may have `columns`, whose roles could mend it."""

    chosen: dict[str, Role] = field(default_factory=dict)
    columns: list[Column] = field(default_factory=list)
    catalog: Catalog | None = None
    error: CatalogError | None = None
    is_table: bool = True
    factors: dict[str, list[str]] | None = None

    @cached_property
    def digest(self) -> str:
        """Stands for the arms that a preview shows."""
        return fingerprint_of(self.catalog.arms) if self.catalog else ""

    @cached_property
    def labels(self) -> dict[str, str]:
        """By id, each arm's name, followed by the id where the name is another's too."""
        arms = self.catalog.arms if self.catalog else []
        names = {arm["id"]: arm.get("name", arm["id"]) for arm in arms}
        uses = Counter(name.casefold() for name in names.values())
        return {
            arm_id: f"{name} (id {arm_id})" if uses[name.casefold()] > 1 else name
            for arm_id, name in names.items()
        }


def read_upload(file: FileStorage | None, form: Mapping[str, str]) -> Upload | None:
    text = form["names"]
    if not file and form["factors"].strip():
        return _read_factors(form)
    if file or is_table(text):
        return _read_table(file.read() if file else text.encode(), form)
    if not text.strip():
        return None
    try:
        return Upload(catalog=read_names(text), is_table=False)
    except CatalogError as error:
        return Upload(error=error, is_table=False)


def _read_factors(form: Mapping[str, str]) -> Upload:
    try:
        if form["names"].strip():
            raise ValueError("there are both names and factors; keep one or the other")
        if (levels := 1 + sum(map(form["factors"].count, ",|\n"))) > MAX_ROWS:
            raise ValueError(f"{levels:,} levels make more than the limit of {MAX_ARMS:,} arms")
        factors = parse_factors(form["factors"].splitlines())
        arms = arms_of(TypeAdapter(Factors).validate_python(factors))
    except ValueError as error:
        cause = explain(error)[0] if isinstance(error, ValidationError) else error
        return Upload(error=CatalogError(str(cause)), is_table=False)
    return Upload(catalog=Catalog(arms, [], [], Source("factors")), is_table=False, factors=factors)


def _read_table(data: bytes, form: Mapping[str, str]) -> Upload:
    chosen = _chosen_roles(form)
    try:
        components = typed_count(form, "components") if form["components"].strip() else None
    except Invalid as error:
        return Upload(chosen, error=CatalogError(str(error), field="components"))
    options: dict[str, Any] = {
        "sheet": form["sheet"].strip() or None,
        "components": components,
        "decimal": form["decimal"] if form["decimal"] in (".", ",") else None,
    }

    def read(roles: dict[str, Role], columns: list[Column]) -> Upload:
        try:
            catalog = read_catalog(data, roles=roles, **options)
        except ColumnsError as error:
            return Upload(chosen, error.columns, error=error)
        except CatalogError as error:
            return Upload(chosen, columns, error=error)
        return Upload(chosen, catalog.columns, catalog)

    guessed = read({}, [])
    roles = {c.name: chosen[c.name] for c in guessed.columns if c.name in chosen}
    corrected = [
        replace(c, role=roles[c.name], reason="chosen") if c.name in roles else c
        for c in guessed.columns
    ]
    return read(roles, corrected) if roles else guessed


def _chosen_roles(form: Mapping[str, str]) -> dict[str, Role]:
    changed = {
        form[f"column-{row}"]: role
        for row in takewhile(lambda row: f"column-{row}" in form, count())
        if (role := form.get(f"role-{row}")) != form.get(f"shown-{row}")
    }
    roles = checked(_Roles, {"chosen": form["chosen"] or "{}", "changed": changed})
    # Only one column is the id, and one the name: a new choice displaces the old.
    taken = set(roles.changed.values()) & {"id", "name"}
    return {name: role for name, role in roles.chosen.items() if role not in taken} | roles.changed
