import tracemalloc

import numpy as np
import pytest
from sqlalchemy import text

from backend.learning.verification import verify
from backend.results.export import export_csv
from backend.storage.arrays import pack
from backend.storage.records import Claim
from tests.support.api import RATING
from tests.support.processes import run_linbai

FEATURES = {"a": [1, 0, 2.5], "b": [1, 1, -1], "c": [1, 3, 0], "d": [1, 2, 2]}
ARMS = [{"id": arm, "features": x} for arm, x in FEATURES.items()]


def run_with_gaps(api, missing):
    slug, rng = api.create(ARMS, RATING | {"missing": missing}), np.random.default_rng(0)
    for _ in range(4):
        shown = api.suggest_many(slug, 60)
        api.reward_many(shown, lambda _: rng.uniform(0, 10) if rng.random() < 0.8 else None)
        api.step(after=3601)
        api.reward_many(shown[:20], lambda _: 9)  # duplicates, and late ones
    return slug


@pytest.mark.parametrize("missing", ["zero", "drop"])
def test_the_stored_state_equals_the_export(api, missing):
    slug = run_with_gaps(api, missing)
    rows = api.export(slug)
    assert {row["status"] for row in rows} == {"rewarded", "expired", "late"}
    for query, phase in (("", None), ("?phase=3", "3")):
        counted = [
            (FEATURES[row["arm_id"]], float(row["value"]) if row["status"] == "rewarded" else 0)
            for row in rows
            if phase in (None, row["phase"]) and (missing == "zero" or row["status"] == "rewarded")
        ]
        x, r = map(np.array, zip(*counted, strict=True))
        state = api.ok("GET", f"/experiments/{slug}/state{query}")
        assert state["observations"] == len(r)
        np.testing.assert_allclose(state["A"], x.T @ x)
        np.testing.assert_allclose(state["b"], x.T @ r)
        np.testing.assert_allclose(x @ state["theta"], x @ np.linalg.lstsq(x, r)[0], atol=1e-8)
    assert verify(api.service, slug).agrees


def test_phases_hold_the_tally_of_the_export(api):
    slug = run_with_gaps(api, "drop")
    phase = api.items(slug, "phases")[1]
    rows = [row for row in api.export(slug) if row["phase"] == "2"]
    assert phase["issued"] == len(rows) == sum(phase["allocation"].values())
    assert phase["tally"]
    for arm, tally in phase["tally"].items():
        own = [row for row in rows if (row["arm_id"], row["status"]) == (arm, "rewarded")]
        values = np.array([float(row["value"]) for row in own])
        expected = {"count": len(own), "sum": values.sum(), "sum_of_squares": values @ values}
        assert tally == pytest.approx(expected)


def test_named_features_are_encoded_with_an_intercept(api):
    arms = [
        {"id": "a", "features": {"year": 1990, "genre": "Drama", "tags": ["x", "y"]}},
        {"id": "b", "features": {"year": 2010, "genre": "Horror", "tags": ["y"]}},
    ]
    slug = api.create(arms)
    api.play(slug, lambda _: 5, most=50)
    state = api.ok("GET", f"/experiments/{slug}/state")
    assert {"year", "genre=Drama"} < set(state["columns"])
    assert (state["A"][0][0], state["b"][0]) == (50, 250)


def test_arms_show_estimates_and_lift_over_the_control(api):
    slug, rng = api.create(control_arm_id="a"), np.random.default_rng(0)
    assert {arm["estimate"] for arm in api.arms(slug).values()} == {None}
    means = {"a": 0.5, "b": 0.52, "c": 0.2}
    running = api.play(slug, lambda arm: rng.binomial(10, means[arm]), most=300)
    arms = api.arms(slug)
    assert arms["b"]["interval"]["low"] < 5.2 < arms["b"]["interval"]["high"]
    assert arms["c"]["lift"]["low"] < -3 < arms["c"]["lift"]["high"]
    assert (arms["c"]["status"], arms["c"]["response_rate"]) == ("eliminated", 1)
    for share in ("planned_share", "served_share"):
        assert sum(arm[share] for arm in arms.values()) == pytest.approx(1)
    remaining = running["forecast"]["suggestions_remaining"]
    assert 0 <= remaining["low"] < remaining["high"]
    assert [p["eliminated"] for p in api.items(slug, "phases") if p["eliminated"]] == [["c"]]


FORGED = Claim(
    reason="single_survivor",
    closed_at=0,
    arm_ids=["b"],
    arm_names=["b"],
    model="direct",
    error_bound=0.05,
    assumptions=[],
    caveats=[],
)


@pytest.mark.parametrize(
    ("damage", "noticed"),
    [
        ("UPDATE suggestions SET value = value / 2 WHERE phase = 2", "phase 2: the tally"),
        ("DELETE FROM suggestions WHERE sequence = 239", "counts.issued"),
        ("UPDATE moments SET arrays = :arrays", "A"),
        ("UPDATE arms SET status = 'eliminated'", "the active arms"),
        (f"UPDATE experiments SET result = '{FORGED.model_dump_json(indent=1)}'", "the winner"),
    ],
)
def test_verify_notices_damage(api, damage, noticed):
    slug = run_with_gaps(api, "drop")
    with api.service.database.write() as connection:
        connection.execute(text(damage), {"arrays": pack(A=np.eye(3), b=np.ones(3))})
    report = verify(api.service, slug)
    assert not report.agrees
    assert any(difference.startswith(noticed) for difference in report.differences)


def test_the_verify_command_agrees_while_the_worker_lags(api, database_url):
    slug = run_with_gaps(api, "zero")
    api.reward_many(api.suggest_many(slug, 30), lambda _: 3)
    result = run_linbai(database_url, "verify", slug)
    assert (result.returncode, result.stdout.split(":")[0]) == (0, "Everything agrees")


def test_an_empty_export_is_the_header_alone(api):
    assert api.get(f"/experiments/{api.create()}/export.csv").text.splitlines() == [
        "suggestion_id,phase,arm_id,user_id,issued_at,status,value,rewarded_at"
    ]


@pytest.mark.parametrize("empty_database_url", ["sqlite"], indirect=True)
def test_a_million_rows_export_in_flat_memory_while_traffic_goes_on(api):
    slug = api.create()
    with api.service.database.write() as connection:
        connection.exec_driver_sql(
            "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999999) "
            "INSERT INTO suggestions (experiment_id, sequence, token, phase, arm, sticky, "
            "issued_at, expires_at, status) SELECT 1, i, 't', 1, i % 3, 0, 1, 2, 'expired' FROM n"
        )
        connection.exec_driver_sql("UPDATE experiments SET issued = 1e6, phase_stop = 1e6")
    lines, peaks = 0, []
    for number, page in enumerate(export_csv(api.service, slug)[1]):
        lines += page.count("\n")
        if number % 100 == 1:  # tracing every page would take minutes
            assert api.reward(api.suggest(slug), 5)["status"] == "accepted"
            tracemalloc.start()
        elif number % 100 == 4:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        assert len(page) < 200_000
    assert lines == 1_000_001
    assert max(peaks) < 5_000_000
