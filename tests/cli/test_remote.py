"""`create`, `status` and `export`, against a real server."""

import json
import socket
import subprocess
from contextlib import closing
from itertools import cycle

import pytest
from click.testing import CliRunner

from backend.cli.main import main
from tests.support.api import ADMIN_KEY
from tests.support.processes import LINBAI, environment
from tests.support.relay import Relay

SHOP = "sku;title;price;size\nA1;Cap;5,5;38\nB2;Hat;7;40\nC3;Fez;9;38\nD4;Toque;9;42\n"
LINE = [{"id": id, "features": {"x": x}} for x, id in enumerate("abcdef")]


@pytest.fixture
def linbai(server):
    def run(*arguments, code=0, input=None, **variables):
        env = {"LINBAI_URL": server.url, "LINBAI_KEY": None, "LINBAI_ADMIN_KEY": ADMIN_KEY}
        result = CliRunner().invoke(
            main, list(map(str, arguments)), input, env | variables, catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def shop(tmp_path):
    path = tmp_path / "Spring hats.csv"
    path.write_text(SHOP)
    return path


@pytest.fixture
def relay(server):
    with closing(Relay(server.url)) as started:
        yield started


def rows_of(output):
    return [" ".join(line.split()) for line in output.splitlines()]


def test_create_reports_the_columns_and_starts_the_experiment(linbai, server, shop):
    output = linbai("create", shop).stdout
    assert "price number numbers 3 5,5 → 5.5" in rows_of(output)
    assert "linbai status spring-hats --watch" in output
    experiment = server.api.experiment("spring-hats")
    assert (experiment["name"], experiment["reward"]["type"]) == ("Spring hats", "binary")
    assert list(server.api.arms("spring-hats")) == ["A1", "B2", "C3", "D4"]


def test_create_passes_every_setting_on(linbai, server):
    options = (
        "--name Hats --slug all-set --min 0 --max 50 --clip --missing zero --window 60 --delta 0.1 "
        "--epsilon 0.5 --model linear --no-sticky --control Hat --max-suggestions 900 --seed 0 "
        "--ends-at 2100-01-01T00:00:00Z --id-column title --name-column sku --role size=category "
        "--features size --algorithm xy-adaptive --json"
    )
    created = json.loads(linbai("create", "-", *options.split(), input=SHOP).stdout)
    expected = {
        "slug": "all-set",
        "delta": 0.1,
        "epsilon": 0.5,
        "model": "linear",
        "sticky": False,
        "control_arm_id": "Hat",
        "max_suggestions": 900,
        "seed": 0,
        "ends_at": "2100-01-01T00:00:00Z",
        "dimension": 3,
    }
    assert created.items() >= expected.items()
    reward = {"type": "bounded", "max": 50, "clip": True, "missing": "zero", "window_seconds": 60}
    assert created["reward"].items() >= reward.items()


def test_a_whole_request_body_keeps_its_settings(linbai):
    body = {"name": "Body", "arms": LINE, "reward": {"type": "gaussian", "sigma": 2}, "delta": 0.2}
    result = linbai("create", "-", "--sigma", 3, "--json", input=json.dumps(body))
    created = json.loads(result.stdout)
    assert (created["name"], created["delta"], created["reward"]["sigma"]) == ("Body", 0.2, 3)
    assert result.stderr == ""


def test_a_dry_run_needs_no_key_and_gives_what_the_route_gives(linbai, server, shop):
    report = json.loads(linbai("create", shop, "--dry-run", "--json", LINBAI_ADMIN_KEY=None).stdout)
    assert report == server.api.ok("POST", "/catalogs/parse", content=SHOP)


def test_a_dry_run_shows_numbers_as_read_and_a_refusal_names_its_option(linbai):
    prices = "id;price\na;49,-\nb;5\n"
    assert "49,- → 49" in linbai("create", "-", "--dry-run", input=prices).stdout
    unsure = "id;weight\na;1.299\nb;5\n"
    assert "--decimal" in linbai("create", "-", "--dry-run", input=unsure, code=1).stderr


def test_a_refused_file_or_setting_creates_nothing(linbai, server, shop):
    before = server.api.ok("GET", "/experiments")["items"]
    assert "line 6: 'A1'" in linbai("create", "-", input=SHOP + "A1;Again;1;1\n", code=1).stderr
    assert "reward.missing" in linbai("create", shop, "--min", 0, "--max", 5, code=1).stderr
    assert "delta" in linbai("create", shop, "--delta", "nan", code=1).stderr
    assert len(server.api.ok("GET", "/experiments")["items"]) == len(before)


def test_exit_codes_tell_the_failures_apart(linbai):
    assert "LINBAI_KEY" in linbai("status", LINBAI_ADMIN_KEY=None, code=4).stderr
    assert "unknown or revoked" in linbai("status", LINBAI_KEY="wrong", code=4).stderr
    linbai("status", "--key", ADMIN_KEY, LINBAI_KEY="wrong")
    assert "no-such-slug" in linbai("status", "no-such-slug", code=1).stderr
    linbai("status", "--watch", code=2)
    linbai("status", "--url", "nonsense", code=2)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}"
        assert "linbai serve" in linbai("status", "--url", url, code=3).stderr


def test_status_shows_progress_and_claims_nothing(linbai, server):
    slug = server.api.create(LINE, control_arm_id="a")
    server.api.play_batch(slug, lambda arm_id: 5, 12)
    output = linbai("status", slug, "--top", 2).stdout
    assert "Running, with no result yet" in output
    assert "12 suggestions: 12 rewarded" in output
    assert "and 4 more" in output
    report = json.loads(linbai("status", slug, "--json").stdout)
    assert (report["counts"]["rewarded"], len(report["arms"])) == (12, 6)


@pytest.mark.parametrize("model", ["linear", "direct"])
def test_a_linear_win_is_never_shown_without_its_condition(linbai, server, model):
    slug = server.api.create(LINE, model=model)
    summary = server.api.play(slug, lambda arm_id: 2 * "abcdef".index(arm_id))["result"]["summary"]
    assert summary.startswith("f is the best, with 95% confidence")
    for output in (linbai("status", slug).stdout, linbai("status", slug, "--watch").stdout):
        assert f"Winner: {summary}" in output
        assert ("only if rewards are linear" in output) == (model == "linear")
    (row,) = [row for row in rows_of(linbai("status").stdout) if row.startswith(f"{slug} ")]
    assert summary in row
    assert ("if rewards are linear" in row) == (model == "linear")


def test_a_win_in_doubt_says_so_in_the_list_too(linbai, server):
    slug = server.api.create("ab", reward={"type": "gaussian", "sigma": 1}, model="direct")
    noise = cycle([-9, 9, 0])
    server.api.play(slug, lambda arm_id: next(noise) + "ab".index(arm_id))
    (row,) = [row for row in rows_of(linbai("status").stdout) if row.startswith(f"{slug} ")]
    assert "in doubt: rewards varied more than was declared" in row
    assert "confidence" not in row


def test_a_win_within_a_tolerance_says_so(linbai, server):
    slug = server.api.create("ab", epsilon=2)
    server.api.play(slug, lambda arm_id: 5)
    assert "is within 2 of the best, with" in linbai("status", slug).stdout


def test_an_uncertified_close_does_not_look_like_a_win(linbai, server):
    slug = server.api.create()
    server.api.play_batch(slug, "abc".index, 9)
    server.api.act(slug, "stop")
    output = linbai("status", slug, "--watch", code=5).stdout
    assert "Closed with no winner: it was stopped" in output
    assert "Winner" not in output
    (row,) = [row for row in rows_of(linbai("status").stdout) if row.startswith(f"{slug} ")]
    assert "Closed with no winner: it was stopped" in row


def test_watch_follows_an_experiment_through_an_outage_to_its_close(server, relay):
    slug = server.api.create("ab")
    relay.faults = [None, None, 500]
    command = [*LINBAI, "status", slug, "--watch", "--json", "--interval", "0.05"]
    env = environment(server.database_url, url=relay.url)
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as watcher:
        try:
            assert json.loads(watcher.stdout.readline())["status"] == "running"
            server.api.play(slug, {"a": 1, "b": 9}.get)
            output, errors = watcher.communicate(timeout=60)
        finally:
            watcher.kill()
    assert watcher.returncode == 0
    assert json.loads(output.splitlines()[-1])["winner"] == "b"
    assert "Waiting for the server" in errors


def test_users_text_stays_text(linbai, server):
    names = ["[bold]x[/bold]", "[/]", ":smile:", "価格", "a\x1b[2Jb\nc\u202e"]
    arms = [{"id": str(number), "name": name} for number, name in enumerate(names)]
    slug = server.api.create(arms, name="[red]\x07")
    output = linbai("status", slug).stdout + linbai("status").stdout
    for shown in [*names[:4], r"a\x1b[2Jb\nc\u202e", r"[red]\x07"]:
        assert shown in output
    assert not set("\x1b\x07\u202e") & set(output)


def test_a_terminal_without_unicode_gets_escapes_and_no_crash(server):
    slug = server.api.create([{"id": "a", "name": "価"}, {"id": "b"}])
    env = environment(server.database_url, url=server.url) | {"PYTHONIOENCODING": "ascii"}
    assert rb"\u4fa1" in subprocess.check_output([*LINBAI, "status", slug], env=env)


def test_export_writes_what_the_server_sends(linbai, server, tmp_path):
    slug = server.api.create(["Größe", "価格"])
    server.api.play_batch(slug, lambda arm_id: 5, 6)
    expected = server.api.get(f"/experiments/{slug}/export.csv").content
    assert linbai("export", slug).stdout_bytes == expected
    linbai("export", slug, "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == expected
    assert "cannot write" in linbai("export", slug, "-o", tmp_path / "no" / "x", code=1).stderr


def test_a_failed_export_leaves_the_earlier_file(linbai, server, relay, tmp_path):
    (earlier := tmp_path / "out.csv").write_text("earlier")
    relay.faults = ["cut"]
    linbai("export", server.api.create(), "-o", earlier, "--url", relay.url, code=3)
    linbai("export", "no-such-slug", "-o", earlier, code=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_factors_segments_and_priors_go_from_one_experiment_to_the_next(linbai, server, tmp_path):
    page = ["--factor", "headline=A,B", "--factor", "image=x,y"]
    assert "B|x headline: B, image: x" in rows_of(linbai("create", *page, "--dry-run").stdout)
    linbai(
        "create",
        *page,
        "--segments",
        "device=phone,desktop",
        "--slug",
        "page",
        "--max",
        9,
        "--min",
        0,
        "--missing",
        "drop",
    )
    for device, best in (("phone", "A|x"), ("desktop", "B|y")):
        while not server.api.ok("GET", f"/experiments/page?segment={device}")["winner"]:
            batch = server.api.act(
                "page", "suggestions/batch", count=50, context={"device": device}
            )
            server.api.reward_many(
                batch["suggestions"], lambda arm, best=best: 1 + 7 * (arm == best), wait=True
            )
    shown = rows_of(linbai("status", "page", "--watch").stdout)
    assert any(row.startswith("desktop closed 1") and "B|y" in row for row in shown)
    assert "Winner: headline: A, image: x" in linbai("status", "page", "--segment", "phone").stdout
    assert "Experiment: desktop" in linbai("report", "page").stdout
    effects = rows_of(linbai("effects", "page", "--segment", "phone").stdout)
    assert any(row.startswith("headline A +") for row in effects)

    linbai("export", "page", "--segment", "phone", "-o", tmp_path / "old.csv")
    linbai(
        "create",
        *page,
        "--priors",
        tmp_path / "old.csv",
        "--prior-weight",
        2,
        "--slug",
        "next",
        "--min",
        0,
        "--max",
        9,
        "--missing",
        "drop",
    )
    assert server.api.arms("next")["A|x"]["prior"] == {"mean": 8, "weight": 2}
    assert "either FILE or --factor" in linbai("create", code=2).stderr


def test_create_reduces_an_embedding_and_says_what_it_keeps(linbai, server):
    text = "id,embedding\na,1 0 0 .5\nb,2 1 0 .5\nc,3 0 1 .5\nd,9 1 1 .5\n"
    result = linbai("create", "-", "--components", 1, "--slug", "reduced", input=text)
    assert "from 4 numbers to 1, which keep 97.1% of" in result.stderr
    assert server.api.experiment("reduced")["dimension"] == 2


def test_sync_reads_a_newer_file_as_the_first_was_read(linbai, server, shop):
    created = linbai("create", shop, "--role", "size=category", "--top", 2, "--json")
    slug = json.loads(created.stdout)["slug"]
    shop.write_text(
        "sku;title;price;size;availability\nA1;Cap;5,5;38;in stock\nB2;Hat;7;40;out of stock\n"
        "C3;Fez;9;38;in stock\nD4;Toque;9;42;preorder\nE5;Beret;8;44;in stock\n"
    )
    changes = "New (1): E5\nNo longer available (1): B2\n"
    assert linbai("sync", slug, shop, "--dry-run").stdout == f"{changes}Nothing was stored.\n"
    assert linbai("sync", slug, shop).stdout.startswith(f"{changes}Running")
    assert server.api.ok("GET", f"/experiments/{slug}/state")["columns"][-1] == "size=44"
    assert "Unavailable" in linbai("status", slug).stdout.title()

    shop.write_text("sku;title;price;size\nA1;Cap;5,5;38\nF6;Kepi;7;40\n")
    assert "add --yes" in linbai("sync", slug, shop, code=1).output
    assert "F6" not in server.api.arms(slug)
    assert json.loads(linbai("sync", slug, shop, "--yes", "--json").stdout)["applied"]


def test_a_draft_is_synced_started_and_rolled_out(linbai, server, shop):
    options = "--slug hats --draft --traffic-share 7% --public rewards --retention-days 30"
    assert "linbai start hats" in linbai("create", shop, *options.split()).stdout
    synced = linbai("sync", "hats", "-", input=SHOP.replace("D4", "E5")).stdout
    assert "Removed (1): D4" in synced
    assert "Draft: nobody is counted" in linbai("status", "hats").stdout
    started = linbai("start", "hats").stdout
    for words in ("Running", "7% of visitors enter", "and send rewards", "30 days after the close"):
        assert words in started
    assert "25% of visitors" in linbai("rollout", "hats", "0.25").stdout
    for share in ("25", "nan", "half", "101%"):
        assert "from 0 to 1" in linbai("rollout", "hats", share, code=2).stderr
    assert server.api.experiment("hats")["traffic_share"] == 0.25


def test_users_are_erased(linbai, server):
    slug = server.api.create()
    server.api.act(slug, "suggestions/batch", user_ids=["a/b", "-c", "d"])
    linbai("erase", "--", "a/b", "-c", "unknown")
    assert [row["user_id"] for row in server.api.export(slug)] == ["", "", "d"]


def test_a_public_key_is_listed_with_its_origins(linbai, server):
    local = {"LINBAI_DATABASE_URL": server.database_url}
    assert "--origin" in linbai("keys", "create", "--role", "public", code=2, **local).stderr
    origins = ("--origin", "https://a.example", "--origin", "http://localhost:3000")
    made = linbai("keys", "create", "--role", "public", *origins, **local).stdout
    assert made.startswith("lb_public_")
    assert "https://a.example http://localhost:3000" in linbai("keys", "list", **local).stdout
