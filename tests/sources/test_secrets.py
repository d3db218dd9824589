"""Replacing a source's secret, and requests that no secret signs."""

import pytest

from backend.access.rotation import MAX_OLD_SECRETS
from backend.access.signing import new_secret
from backend.web.api.throttle import BAD_SIGNATURES
from tests.support.senders import REVENUE, Sender, order

DAY = 86_400


@pytest.fixture
def sender(api):
    return Sender(api, api.create(reward=REVENUE), "stripe", secret=new_secret())


def rotate(sender, **body):
    return sender.api.ok("POST", f"{sender.path}/rotate", body)["secret"]


def works(sender, secret=None):
    return sender.post({}, secret=secret).status_code == 202


def test_the_secret_in_use_outlasts_any_replacement_until_the_sender_moves(api, sender):
    wrong = rotate(sender, secret=new_secret())
    placeholder = rotate(sender)
    right = rotate(sender, secret=new_secret())
    api.now += 30 * DAY
    assert works(sender)
    assert not works(sender, placeholder)
    assert api.ok("GET", sender.path)["new_secret_unused"]

    assert works(sender, right)
    assert works(sender)
    assert not api.ok("GET", sender.path)["new_secret_unused"]
    api.now += DAY + 1
    assert [works(sender, one) for one in (None, wrong, right)] == [False, False, True]


@pytest.mark.parametrize("overlap", [0, 60])
def test_a_stated_overlap_ends_every_old_secret(api, sender, overlap):
    second = rotate(sender, secret=new_secret())
    rotate(sender, secret=new_secret(), overlap_seconds=overlap)
    assert works(sender) == works(sender, second) == bool(overlap)
    api.now += overlap
    assert not works(sender)
    assert not works(sender, second)
    assert api.post(f"{sender.path}/rotate/undo").status_code == 409


def test_replacements_are_undone_one_by_one(api, sender):
    wrong = [rotate(sender, secret=new_secret()) for _ in range(2)]
    assert api.ok("POST", f"{sender.path}/rotate/undo")["can_undo_rotation"]
    assert not api.ok("POST", f"{sender.path}/rotate/undo")["can_undo_rotation"]
    assert "no replacement to undo" in api.post(f"{sender.path}/rotate/undo").text
    assert works(sender, wrong[1])
    assert works(sender)
    api.now += DAY + 1
    assert [works(sender, one) for one in (None, *wrong)] == [True, False, False]


def test_at_the_limit_a_replacement_is_refused_and_drops_nothing(api, sender):
    for _ in range(MAX_OLD_SECRETS):
        rotate(sender, secret=new_secret())
    refused = api.post(f"{sender.path}/rotate", json={"secret": new_secret()})
    assert (refused.status_code, works(sender)) == (409, True)
    assert works(sender, rotate(sender, secret=new_secret(), overlap_seconds=0))


def test_failing_signatures_are_counted_and_limited_and_stop_no_right_one(api, sender):
    def failures():
        return api.ok("GET", sender.path)["signature_failures"]

    assert failures() is None
    answers = []
    for _ in range(BAD_SIGNATURES.amount + 2):
        api.now += 1
        answers.append(sender.post({}, secret=new_secret()).status_code)
    assert answers == [401] * BAD_SIGNATURES.amount + [429] * 2
    seen = failures()
    assert (seen["count"], seen["ongoing"]) == (BAD_SIGNATURES.amount, True)
    assert seen["first_at"] < seen["last_at"]
    assert "does not match" in seen["detail"]
    assert Sender(api, "test", "stripe").post({}, secret=new_secret()).status_code == 401

    assert sender.send(order("stripe", api.suggest("test")["id"]))["status"] == "accepted"
    assert failures() == seen | {"ongoing": False}
    rotate(sender, secret=new_secret())
    assert failures() is None
