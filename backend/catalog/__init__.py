"""Files to arms and outcomes."""

from backend.catalog.errors import CatalogError, Notice
from backend.catalog.known import Known
from backend.catalog.outcomes import Outcomes, read_outcomes
from backend.catalog.priors import read_priors
from backend.catalog.reader import (
    MAX_CATALOG_BYTES,
    Catalog,
    Column,
    ColumnsError,
    Number,
    parse_roles,
    read_catalog,
)
from backend.catalog.table import Source
from backend.catalog.vocabulary import ROLES, Role
from linbai.encoding import Encoded, EncodedColumn, encode

__all__ = [
    "MAX_CATALOG_BYTES",
    "ROLES",
    "Catalog",
    "CatalogError",
    "Column",
    "ColumnsError",
    "Encoded",
    "EncodedColumn",
    "Known",
    "Notice",
    "Number",
    "Outcomes",
    "Role",
    "Source",
    "encode",
    "parse_roles",
    "read_catalog",
    "read_outcomes",
    "read_priors",
]
