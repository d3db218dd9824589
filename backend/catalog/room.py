"""How large a catalog may be. Each format's reader asks as soon as it knows the file's size."""

import math
from typing import NamedTuple

from backend.catalog.errors import CatalogError
from linbai.limits import MAX_ARMS, MAX_CELLS

MAX_ROWS = 10 * MAX_ARMS  # Before the rows of variants are merged.
MAX_FILE_CELLS = 2 * MAX_CELLS
TOO_MANY = f"rows, over the limit of {MAX_ARMS:,} arms; keep the contenders"


class Room(NamedTuple):
    rows: float = math.inf
    cells: float = math.inf

    def holds(self, rows: int, columns: int = 1) -> bool:
        return rows <= self.rows and rows * columns <= self.cells

    def require(self, rows: int, columns: int = 1) -> None:
        if not self.holds(rows, columns):
            raise refusal(rows, columns)


def refusal(rows: int, columns: int) -> CatalogError:
    if rows > MAX_ARMS:
        return CatalogError(f"the file has {rows:,} {TOO_MANY}")
    return CatalogError(
        f"the file has {rows:,} rows of {columns:,} columns, more than {MAX_FILE_CELLS:,} cells; "
        "remove some columns, or reduce an embedding to its components",
        field="components",
    )


UNLIMITED = Room()
