"""Factors in place of arms, and what each level is worth."""

import random

import pytest

from backend.experiments.factors import parse_factors

FACTORS = {"headline": ["A", "B"], "columns": [2, 3, 4]}


def create(api, factors, **more):
    body = {"name": "Page", "factors": factors, "reward": {"type": "binary"}, "seed": 0}
    return api.post("/experiments", json=body | more)


def test_every_combination_is_an_arm_and_its_levels_are_valued(api):
    created = create(
        api, FACTORS, control_arm_id="A|2", algorithm="even", model="direct", delta=1e-12
    ).json()
    slug, rng = created["slug"], random.Random(0)
    assert created["factors"] == FACTORS
    arms = api.arms(slug)
    assert list(arms) == ["A|2", "A|3", "A|4", "B|2", "B|3", "B|4"]
    assert arms["B|3"]["payload"] == {"headline": "B", "columns": 3}
    assert api.ok("GET", f"/experiments/{slug}/effects")["items"] == []

    def click(arm_id):  # only clicks are sent, so the rest are still pending
        return 1 if rng.random() < 0.2 + 0.2 * arm_id.startswith("B") else None

    for _ in range(3):
        api.play_batch(slug, click, 1000)
    effects = api.ok("GET", f"/experiments/{slug}/effects")
    assert effects["provisional"]
    assert [one["level"] for one in effects["items"]] == ["A", "B", "2", "3", "4"]
    for effect, truth in zip(effects["items"], [-0.1, 0.1, 0, 0, 0], strict=True):
        assert (
            truth - 0.07
            < effect["interval"]["low"]
            < truth
            < effect["interval"]["high"]
            < truth + 0.07
        )


def test_levels_that_cannot_make_ids_are_numbered(shared_api):
    for factors in (
        {"a": ["x" * 300, "y"], "b": ["p", "q"]},
        {"a": ["x|y", "x"], "b": ["z", "y|z"]},
    ):
        assert list(shared_api.arms(create(shared_api, factors).json()["slug"])) == [
            "1|1",
            "1|2",
            "2|1",
            "2|2",
        ]


@pytest.mark.parametrize(
    ("factors", "more", "words"),
    [
        ({"a": ["x"]}, {}, "'a' needs at least two levels"),
        ({"a": ["1", 1]}, {}, "'a' has a level twice"),
        ({str(n): [1, 2] for n in range(14)}, {}, "16,384 combinations"),
        (FACTORS, {"arms": [{"id": "a"}, {"id": "b"}]}, "arms or factors, not both"),
        (None, {}, "arms: "),
    ],
)
def test_factors_that_cannot_work_are_refused(shared_api, factors, more, words):
    response = create(shared_api, factors, **more)
    assert (response.status_code, len(response.json()["errors"])) == (422, 1)
    assert words in response.json()["detail"]


def test_factors_are_read_as_they_are_typed():
    typed = ["headline: Buy now, or never | a=b", "", "colour = red, blue,"]
    assert parse_factors(typed) == {
        "headline": ["Buy now, or never", "a=b"],
        "colour": ["red", "blue"],
    }
    with pytest.raises(ValueError, match="twice"):
        parse_factors(["a: x, y", "a: z, w"])
