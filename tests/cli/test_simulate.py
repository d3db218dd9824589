import json
import sys

import pytest
from click.testing import CliRunner

from backend.cli.main import main
from backend.cli.simulate import runs as simulate_runs
from tests.support.data import shared_data

CATALOG = "id,name,size,guess\na,Small,1,0.1\nb,Medium,2,0.25\nc,[bold]Large,3,0.5\nd,Tiny,0,0.02\n"
RATINGS = "id,reward,count\na,1,500\na,3,500\nb,2,500\nb,4,500\nc,4,500\nc,5,500\nd,1,900\nd,2,99\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "arms.csv").write_text(CATALOG)
    (tmp_path / "ratings.csv").write_text(RATINGS)
    return tmp_path


def invoke(line, *more):
    return CliRunner().invoke(
        main, ["simulate", "--runs", "5", *line.split(), *more], catch_exceptions=False
    )


def report(line, *more):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    result = invoke(line, *more, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=refuse)


def codes(found):
    return {warning["code"] for warning in found["warnings"]}


def test_guessed_click_rates_need_no_file():
    found = report("--means 5%,0.3,0.4,1%,0.02,0.03 --visitors-per-day 50 --runs 20")
    assert (found["arms"], found["reward"], found["model"]) == (6, {"type": "binary"}, "direct")
    assert (found["best"]["id"], found["runner_up"]["id"]) == ("3", "2")
    visitors, even = found["visitors"], found["even_split"]["visitors"]
    assert visitors["min"] <= visitors["low"] < visitors["median"] < visitors["high"]
    assert found["days"]["median"] == visitors["median"] / 50
    assert found["saving"] == {"share": 1 - visitors["mean"] / even["mean"], "at_least": False}
    assert found["saving"]["share"] > 0.3
    assert found["winners"]["3"] == 20 - found["errors"]


def test_a_seed_repeats_and_one_run_is_still_strict_json():
    line = "--means 0.2,0.4 --no-compare --runs 1"
    assert report(line) == report(line) != report(line + " --seed 1")
    assert report(line)["even_split"] is report(line)["saving"] is None


def test_past_outcomes_are_replayed_and_an_assumed_range_is_said():
    found = report("arms.csv --outcomes ratings.csv --features size")
    assert found["best"] == {"id": "c", "name": "[bold]Large", "mean": 4.5}
    assert found["reward"] == {"type": "bounded", "min": 0, "max": 5}
    assert codes(found) == {"range_assumed"}
    assert not codes(
        report("--arms arms.csv --outcomes ratings.csv --features size --min 1 --max 5")
    )


def test_clip_caps_past_rewards():
    found = report("arms.csv --outcomes ratings.csv --max 4 --clip --no-compare")
    assert found["best"]["mean"] == 4


def test_the_text_report_gives_the_cost_the_errors_and_the_linear_condition():
    result = invoke("arms.csv --outcomes ratings.csv --features size --model linear --max 5")
    for text in ("[bold]Large", "Visitors, median", "even split", "0 of 5", "Expect about"):
        assert text in result.stdout
    assert "only if rewards are linear" in result.stdout


def test_a_column_of_guesses_is_not_used_as_a_feature():
    found = report("arms.csv --means guess --no-compare")
    assert (found["dimension"], found["best"]["mean"], codes(found)) == (2, 0.5, set())
    assert "feature_is_outcome" in codes(report("arms.csv --means 0.1,0.25,0.5,0.02 --no-compare"))


def test_a_known_spread_costs_less_than_the_noisiest_case():
    line = "--means 3.5,3.9 --min 1 --max 5 --no-compare"
    widest, known = report(line), report(line + " --spread 0.5")
    assert (codes(widest), codes(known)) == ({"widest_spread"}, set())
    assert known["visitors"]["mean"] < widest["visitors"]["mean"] / 2


def test_delay_and_missing_rewards_cost_visitors():
    line = "--means 0,0.1 --sigma 1 --no-compare"
    late, lost = report(line + " --delay 5000"), report(line + " --missing-rate 0.75")
    assert late["visitors"]["mean"] == pytest.approx(late["rewards"]["mean"] + 5000)
    assert lost["visitors"]["mean"] == pytest.approx(4 * lost["rewards"]["mean"], rel=0.1)


def test_a_tie_is_unfinished_until_there_is_a_tolerance():
    line = "--means 0.3,0.3 --delta 0.0001 --max-suggestions 50000"
    found = report(line)
    assert (found["unfinished"], found["saving"], found["errors"]) == (5, None, 0)
    assert "--epsilon" in found["warnings"][0]["detail"]
    assert "Expect no winner within 50,000" in invoke(line).stdout
    assert report(line + " --epsilon 0.1")["unfinished"] == 0


def test_a_saving_against_an_unfinished_even_split_is_a_lower_bound():
    found = report("--sigma 1 --max-suggestions 3000 --means 1,0.6" + ",-9" * 60)
    assert found["even_split"]["unfinished"] > 0
    assert found["saving"]["at_least"]


def test_misleading_features_are_reported_with_the_cure():
    found = report("arms.csv --features size --means 0.3,0.9,0.8,0.1 --model linear --no-compare")
    assert found["errors"] >= 3
    assert "--model direct" in found["warnings"][-1]["detail"]


def test_thin_or_noisy_outcomes_are_reported(files):
    (files / "few.csv").write_text("id,reward\na,1\na,5\nb,2\nb,6\nc,0\nd,0\nx,3\n")
    found = report("arms.csv --outcomes few.csv --sigma 0.5 --no-compare --features", "")
    assert {"thin_outcomes", "noise_above_sigma"} < codes(found)


@pytest.mark.parametrize(
    "name", ["xy-adaptive-2014", "xy-static", "g-optimal", "even", "xy-oracle", "fully-adaptive"]
)
def test_every_algorithm_runs(name):
    found = report("arms.csv --features size --means 1,2,3,0 --sigma 0.3 --algorithm", name)
    assert found["winners"] == {"c": 5}
    assert (found["even_split"] is None) == (name == "even")


def test_a_json_body_gives_its_settings_and_options_overrule_them(files):
    body = {
        "name": "Prices",
        "arms": [{"id": "low"}, {"id": "high"}],
        "reward": {"type": "bounded", "min": 1, "max": 9, "missing": "drop"},
        "epsilon": 2,
        "delta": 0.2,
        "control_arm_id": "low",
    }
    (files / "body.json").write_text(json.dumps(body))
    found = report("body.json --means 4,4.01 --spread 1 --delta 0.01")
    assert (found["reward"]["max"], found["epsilon"], found["delta"]) == (9, 2, 0.01)
    assert (found["winners"], codes(found)) == ({"low": 5}, {"no_features"})
    assert report("body.json --means 4,5 --reward gaussian --sigma 2")["reward"]["sigma"] == 2
    (files / "body.json").write_text(json.dumps(body | {"delta": "small"}))
    assert 'delta cannot be "small"' in invoke("body.json --means 4,5").stderr


def test_an_interrupt_reports_the_runs_so_far(monkeypatch):
    repeat = simulate_runs.repeat

    def interrupted(*arguments, **options):
        yield next(repeat(*arguments, **options))
        raise KeyboardInterrupt

    monkeypatch.setattr(simulate_runs, "repeat", interrupted)
    found = report("--means 0.2,0.4")
    assert (found["runs"], codes(found)) == (1, {"interrupted"})


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml")])
def test_the_plot_is_written_even_when_no_run_finishes(files, name, start):
    for line in ("--means 0.2,0.4", "--means 0.2,0.2 --max-suggestions 9"):
        assert invoke(line, "--plot", name).exit_code == 0
        assert (files / name).read_bytes().startswith(start)
        (files / name).unlink()


def test_a_missing_matplotlib_is_explained_before_any_run(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = invoke("--means 0.2,0.4 --plot a.png")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "pip install matplotlib" in result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "either --outcomes FILE or --means"),
        ("arms.csv --means 1,2 --outcomes ratings.csv", "either --outcomes FILE or --means"),
        ("--outcomes ratings.csv", "give a CATALOG"),
        ("arms.csv --arms arms.csv --means guess", "once"),
        ("--means 0.1", "at least 2 arms"),
        ("--means 0.1,x", "'x', which is no number"),
        ("--means 0.1,nan", "finite"),
        ("--means 3,4", "range (--min and --max) or its noise (--sigma)"),
        ("--means 3,4 --reward binary", "click rate of 3 is outside"),
        ("--means 3,4 --reward gaussian", "needs --sigma"),
        ("--means 3,4 --sigma 0", "sigma must be a positive"),
        ("--means 3,4 --sigma 1 --max 5", "--sigma does not apply to a bounded"),
        ("--means 3,4 --min 5 --max 1", "above min"),
        ("--means 3,6 --max 5", "mean of 6 is outside the range 0 to 5"),
        ("--means 3,4 --max 5 --spread 3", "at most 2.449"),
        ("--means 0.1,0.2 --delta nan", "delta must be"),
        ("--means 0.1,0.2 --missing-rate nan", "missing must be"),
        ("--means 0.1,0.2 --control z", "'z' is no arm's id"),
        ("--means 0.1,0.2 --algorithm xy-oracle", "needs features"),
        ("--means 0.1,0.2 --alpha 0.5", "only to --algorithm xy-adaptive-2014"),
        ("--means 0.1,0.2 --delay 9 --wait 3", "shorter than the delay"),
        ("--means 0.1,0.2 --visitors-per-day 0", "above 0"),
        ("--means 0.1,0.2 --days 3", "needs --visitors-per-day"),
        ("--means 0.1,0.2 --days nan --visitors-per-day 9", "--days must hold"),
        ("--means 0.1,0.2 --budget 50 --min-duration 51", "ends before the minimum"),
        ("--means 0.1,0.2 --control-share 0.3", "needs a control"),
        ("--means 0.1,0.2 --goal earn --algorithm even", "needs the algorithm"),
        ("--means 0.1,0.2 --missing zero --missing-rate 0.5", "needs --missing drop"),
        ("--means 0.1,0.2 --arm-count 3", "goes with --base-rate"),
        ("--base-rate 3 --budget 900", "between 0 and 1"),
        ("--base-rate 3%", "needs --visitors-per-day or --budget"),
        ("--base-rate 3% --budget 900 --delta 2", "delta must be"),
        ("--base-rate 3% --budget 900 --goal earn", "'--goal' is for a simulation"),
        ("--means 0.1,0.2 --plot a.gif", ".png"),
        ("--means 0.1,0.2 --plot nowhere/a.png", "no folder nowhere"),
        ("arms.csv --means 0.1,0.2", "2 numbers, but there are 4 arms"),
        ("arms.csv --means gues", "gues"),
        ("arms.csv --outcomes ratings.csv --max 4", "or add --clip"),
        ("arms.csv --outcomes ratings.csv --reward binary", "outside the range 0 to 1"),
        ("arms.csv --outcomes ratings.csv --spread 1", "for guessed means"),
        ("ratings.csv --outcomes ratings.csv --id-column id", "ratings.csv: "),
    ],
)
def test_bad_input_gets_a_message_that_names_the_cause(line, message):
    result = invoke(line)
    assert result.exit_code in (1, 2)
    assert message in result.stderr
    assert not result.stdout


def test_real_films_take_far_fewer_visitors_than_an_even_split():
    folder = shared_data("movies")
    found = report("--max 10", str(folder / "arms.csv"), "--outcomes", str(folder / "outcomes.csv"))
    assert found["best"]["id"] == "tt0111161"
    assert found["saving"]["share"] > 0.5


def test_earning_loses_less_within_a_budget_and_still_recommends():
    line = "--means 0.1,0.11,0.12,0.05,0.04 --visitors-per-day 1000 --days 4 --goal earn"
    found = report(line)
    assert (found["goal"], found["budget"], found["unfinished"]) == ("earn", 4000, 5)
    assert found["lost"]["mean"] < found["even_split"]["lost"]["mean"] / 2
    assert found["shortfall"]["max"] <= 0.02 < found["shortfall_bound"]["min"]
    assert "--goal prove" in found["warnings"][0]["detail"]
    assert "but a recommendation that is on average" in invoke(line).stdout


def test_a_control_share_and_a_minimum_duration_cost_what_they_should():
    line = "--means 0.1,0.5 --no-compare --min-duration 4000"
    free, kept = report(line), report(line + " --control 1 --control-share 0.4")
    assert 4000 <= free["visitors"]["min"] <= free["visitors"]["max"] < 4700
    assert free["lost"]["max"] < 0.4 * 0.4 * 4000 <= kept["lost"]["min"]


def test_under_zero_every_phase_waits_for_the_window():
    line = "--means 0.1,0.5 --no-compare --wait 3000"
    waiting, prompt = report(line), report(line + " --missing drop")
    assert waiting["missing"] == "zero"
    assert prompt["visitors"]["max"] < 3000 < waiting["visitors"]["min"]
    assert waiting["lost"]["mean"] < 0.4 * 3000 / 5
    assert report("--means 2,4 --min 1 --max 5 --wait 50 --no-compare")["missing"] == "drop"


def test_times_in_a_json_body_become_visitors(files):
    reward = {"type": "binary", "missing": "zero", "window_seconds": 3600}
    body = {"arms": [{"id": "a"}, {"id": "b"}], "reward": reward, "min_duration_seconds": 86_400}
    (files / "body.json").write_text(json.dumps(body | {"goal": "earn"}))
    found = report("body.json --means 0.1,0.5 --no-compare --visitors-per-day 2400")
    assert (found["goal"], found["wait"], found["min_duration"]) == ("earn", 100, 2400)
    assert "needs --visitors-per-day" in invoke("body.json --means 0.1,0.5").stderr


def test_a_base_rate_and_daily_visitors_give_the_epsilon_that_a_simulation_confirms():
    line = "--base-rate 10% --arm-count 3 --visitors-per-day 1000"
    week, _, month, _ = report(line)["resolvable"]
    assert (week["days"], month["visitors"]) == (7, 28_000)
    # Four times the visitors halve it, and quarter the small term for rare clicks.
    assert 2 < week["epsilon"] / month["epsilon"] < 2.2
    assert f"{week['epsilon']:.2g}" in invoke(line).stdout
    tied = report(f"--means 0.1,0.1,0.1 --budget 7000 --no-compare --epsilon {week['epsilon']}")
    assert tied["unfinished"] <= 2
    assert tied["resolvable"][0]["epsilon"] == week["epsilon"]
    assert "too few visitors" in invoke("--base-rate 0.1 --budget 3").stdout


def test_top_finds_the_best_few_and_refuses_too_many():
    found = report("--means 0.1,0.6,0.2,0.7 --top 2 --runs 3 --visitors-per-day 100")
    assert found["winners"] == {"2": 3, "4": 3}
    assert [arm["id"] for arm in found["best_arms"]] == ["4", "2"]
    assert (found["runner_up"]["id"], found["errors"], found["resolvable"]) == ("3", 0, [])
    text = invoke("--means 0.1,0.6,0.2,0.7 --top 2 --runs 1").output
    assert "The best 2 are arm 4 (0.7), arm 2 (0.6), then arm 3 (0.2)." in text
    assert "top must be from 1 to 1" in invoke("--means 0.1,0.6 --top 2").output
