"""Long vectors, reduced to their leading components."""

import json

import numpy as np
import pytest

from backend.catalog import CatalogError, read_catalog


def made_up(arms, length):
    """Three strong directions, and a little noise, far from the origin."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(arms, 3)) @ rng.normal(size=(3, length))
    return (5 + signal + 0.5 * rng.normal(size=(arms, length))).round(4)


def as_cells(vectors):
    return "id,embedding\n" + "".join(f'p{i},"{v}"\n' for i, v in enumerate(vectors.tolist()))


def as_columns(vectors):
    header = ";".join(["id", *(f"embedding_{at}" for at in range(vectors.shape[1]))])
    rows = (";".join([f"p{i}", *map(str, v)]) for i, v in enumerate(vectors.tolist()))
    return "\n".join([header, *rows]).replace(".", ",")


def as_lines(vectors):
    return "\n".join(
        json.dumps({"id": f"p{i}", "embedding": v}) for i, v in enumerate(vectors.tolist())
    )


@pytest.mark.parametrize("shape", [(60, 20), (20, 60)])
@pytest.mark.parametrize("written", [as_cells, as_columns, as_lines])
def test_the_components_and_their_share_are_those_of_the_svd(written, shape):
    vectors = made_up(*shape)
    catalog = read_catalog(written(vectors).encode(), components=3)
    left, sizes, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    scores = np.array([list(arm["features"].values()) for arm in catalog.arms])
    assert list(catalog.arms[0]["features"]) == ["embedding[0]", "embedding[1]", "embedding[2]"]
    assert abs(scores) == pytest.approx(abs(left[:, :3]) * len(vectors) ** 0.5, abs=1e-5)
    share = np.sum(sizes[:3] ** 2) / np.sum(sizes**2)
    assert catalog.columns[1].variance_kept == pytest.approx(share)
    assert (
        f"to 3, which keep {int(1000 * share) / 10:g}% of its variance"
        in catalog.warnings[0].detail
    )


def test_no_more_components_are_kept_than_the_arms_span():
    catalog = read_catalog(as_cells(made_up(4, 30)).encode(), components=10)
    assert len(catalog.arms[0]["features"]) == 3
    assert "keep 100% of" in catalog.warnings[0].detail


def test_a_short_vector_stays_as_it_is():
    text = as_cells(made_up(9, 3)).encode()
    assert read_catalog(text, components=3) == read_catalog(text)


@pytest.mark.parametrize(
    ("text", "components", "words"),
    [
        (as_cells(made_up(2, 1100)), None, "reduce it to at most 1,023 components"),
        ("id,price\na,1\nb,2\n", 2, "no column is a vector"),
    ],
    ids=["too long", "none"],
)
def test_a_refusal_names_the_option(text, components, words):
    with pytest.raises(CatalogError, match=words) as refusal:
        read_catalog(text.encode(), components=components)
    assert refusal.value.field == "components"
