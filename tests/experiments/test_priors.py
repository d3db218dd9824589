"""Priors: given with the arms, in a catalog's columns, or read from an earlier export."""

import pytest

from backend.learning.verification import verify

MEANS = {"a": 3, "=b": 7, "c": 5}
LINE = [{"id": id, "features": {"x": x}} for x, id in enumerate("abc")]


def priors_of(api, slug):
    return {id: arm["prior"] for id, arm in api.arms(slug).items()}


def test_an_export_gives_the_next_experiment_its_priors(api):
    earlier = api.create(MEANS)
    api.play_batch(earlier, MEANS.get, 30)
    export = api.get(f"/experiments/{earlier}/export.csv").content
    priors = api.ok("POST", "/catalogs/priors?weight=5", content=export)["priors"]
    assert priors == {id: {"mean": mean, "weight": 5} for id, mean in MEANS.items()}

    own = {"mean": 1, "weight": 2}
    slug = api.create([{"id": "a", "prior": own}, "=b", "new"], priors=priors)
    assert priors_of(api, slug) == {"a": own, "=b": priors["=b"], "new": None}


def test_a_prior_moves_the_plan_and_a_wrong_one_does_not_move_the_result(api):
    backwards = {id: {"mean": 10 - mean, "weight": 200} for id, mean in MEANS.items()}
    plain, misled = api.create(MEANS), api.create(MEANS, priors=backwards)
    for slug in (plain, misled):
        api.play_batch(slug, MEANS.get, 30)
    assert api.arms(misled)["a"]["planned_share"] > api.arms(plain)["a"]["planned_share"]
    assert api.play(misled, MEANS.get)["winner"] == "=b"
    assert verify(api.service, misled).differences == []


@pytest.mark.parametrize(
    "text",
    [
        "id,Prior mean,Prior weight\na,4%,500\nb,,\n",
        '[{"id": "a", "prior": {"mean": 0.04, "weight": 500}}, {"id": "b"}]',
    ],
)
def test_a_catalog_may_hold_priors(shared_api, text):
    arms = shared_api.ok("POST", "/catalogs/parse", content=text)["arms"]
    assert arms == [{"id": "a", "prior": {"mean": 0.04, "weight": 500}}, {"id": "b"}]


def test_priors_that_cannot_work_are_refused(shared_api):
    for settings, words in (
        ({"priors": {"a": {"mean": 11, "weight": 1}}}, "from 0 to 10"),
        ({"priors": {"x": {"mean": 1, "weight": 1}}}, "ids such as 'x'"),
        ({"priors": {"a": {"mean": 1, "weight": 1}}, "model": "linear", "arms": LINE}, "priors: "),
    ):
        with pytest.raises(AssertionError, match=words):
            shared_api.create(**settings)
    means = "id,mean\na,2\nb,3\n"
    assert (
        shared_api.post("/catalogs/priors", content=means).json()["errors"][0]["field"] == "weight"
    )
    given = shared_api.ok("POST", "/catalogs/priors?weight=9", content=means)["priors"]
    assert given["b"] == {"mean": 3, "weight": 9}
