"""The route that turns a file into arms."""

from typing import Any, Literal

from flask import request
from pydantic import BaseModel, Field, ValidationInfo, field_validator

from backend.catalog import (
    MAX_CATALOG_BYTES,
    ROLES,
    CatalogError,
    Column,
    Notice,
    Source,
    parse_roles,
    read_catalog,
)
from backend.errors import Invalid
from backend.schemas.base import Input
from backend.web.api.access import ADMIN
from backend.web.api.blueprint import Routes
from backend.web.api.parsing import read_body

blueprint = Routes("catalogs")


class CatalogQuery(Input):
    id: str | None = Field(default=None, description="The column of arm ids")
    name: str | None = Field(default=None, description="The column of arm names")
    features: list[str] | None = Field(
        default=None, description="The only features, separated by commas; empty for none"
    )
    role: list[str] = Field(
        default=[], description=f"COLUMN=ROLE, once a column. Roles: {', '.join(ROLES)}"
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark")
    sheet: str | None = Field(default=None, description="The sheet of a workbook")

    @field_validator("features", "role", mode="before")
    @classmethod
    def _every_value(cls, _first: object, info: ValidationInfo) -> list[str]:
        return request.args.getlist(str(info.field_name))


class ParsedCatalog(BaseModel):
    arms: list[dict[str, Any]] = Field(description="Ready for POST /experiments")
    columns: list[Column]
    warnings: list[Notice]
    source: Source


@blueprint.add("POST", "/catalogs/parse", ADMIN, raw_body="application/octet-stream")
def parse_catalog(query: CatalogQuery) -> ParsedCatalog:
    """Read arms from CSV, TSV, a workbook, JSON, JSON Lines or XML. Nothing is stored"""
    try:
        catalog = read_catalog(
            _uploaded(),
            id=query.id,
            name=query.name,
            features=query.features,
            roles=parse_roles(query.role),
            decimal=query.decimal,
            sheet=query.sheet,
        )
    except CatalogError as error:
        # A fault in the file is told by its line. Its field is only the option that can mend it.
        refusal = Invalid(str(error), None if error.line else error.field)
        refusal.field = error.field
        raise refusal from error
    return ParsedCatalog(**vars(catalog))


def _uploaded() -> bytes:
    data = read_body(MAX_CATALOG_BYTES)
    if request.mimetype != "multipart/form-data":
        return data
    files = [file for _, file in request.files.items(multi=True)]
    if len(files) != 1 or request.form:
        raise Invalid("a form must hold one file and nothing else; options go in the query")
    return files[0].read()  # type: ignore[no-any-return]
