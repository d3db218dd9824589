"""Real data sets, which live beside the checkout and not in it."""

from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]


def shared_data(name):
    path = REPOSITORY.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the data set ../shared/data/{name} is not present")
    return path
