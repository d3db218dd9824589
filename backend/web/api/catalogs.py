"""The routes that turn a file into arms, or into priors."""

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
    read_priors,
)
from backend.catalog.outcomes import MAX_OUTCOMES_BYTES
from backend.errors import Invalid
from backend.experiments.catalog import known_columns
from backend.schemas.base import Input
from backend.schemas.terms import Prior
from backend.web.api.access import ADMIN, service
from backend.web.api.blueprint import Routes
from backend.web.api.parsing import read_body
from linbai.limits import MAX_FEATURES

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
    components: int | None = Field(
        default=None,
        ge=1,
        le=MAX_FEATURES,
        description="Reduce each vector to this many principal components",
    )
    experiment: str | None = Field(
        default=None, description="Read the columns as this experiment has them, for PUT /arms"
    )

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
            _uploaded(MAX_CATALOG_BYTES),
            id=query.id,
            name=query.name,
            features=query.features,
            roles=parse_roles(query.role),
            decimal=query.decimal,
            sheet=query.sheet,
            components=query.components,
            known=known_columns(service(), query.experiment) if query.experiment else None,
        )
    except CatalogError as error:
        raise _refusal(error) from error
    return ParsedCatalog(**vars(catalog))


class PriorsQuery(Input):
    weight: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        description="The most rewards that a prior is worth",
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark")


class ParsedPriors(BaseModel):
    priors: dict[str, Prior] = Field(description="By arm id, ready for POST /experiments")
    warnings: list[Notice]


@blueprint.add("POST", "/catalogs/priors", ADMIN, raw_body="application/octet-stream")
def parse_priors(query: PriorsQuery) -> ParsedPriors:
    """Read priors from an experiment's export, or any file of outcomes. Nothing is stored"""
    try:
        past = read_priors(
            _uploaded(MAX_OUTCOMES_BYTES), weight=query.weight, decimal=query.decimal
        )
    except CatalogError as error:
        raise _refusal(error) from error
    return ParsedPriors(**vars(past))


def _refusal(error: CatalogError) -> Invalid:
    # A fault in the file is told by its line. Its field is only the option that can mend it.
    refusal = Invalid(str(error), None if error.line else error.field)
    refusal.field = error.field
    return refusal


def _uploaded(limit: int) -> bytes:
    data = read_body(limit)
    if request.mimetype != "multipart/form-data":
        return data
    files = [file for _, file in request.files.items(multi=True)]
    if len(files) != 1 or request.form:
        raise Invalid("a form must hold one file and nothing else; options go in the query")
    return files[0].read()  # type: ignore[no-any-return]
