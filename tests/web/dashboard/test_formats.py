import pytest

from backend.results.numbers import confidence
from backend.schemas.terms import RewardSettings
from backend.web.dashboard.formats import Units, compact, duration_range, share


@pytest.mark.parametrize(
    ("bound", "shown"),
    [
        (0.05, "95%"),
        (0.1, "90%"),
        (0.0004, "99.96%"),
        (0.050049, "94.99%"),
        (1 / 3, "66.6%"),
        (1e-300, "99.99999999%"),
        (1.2, "0%"),
    ],
)
def test_confidence_is_never_rounded_up(bound, shown):
    assert confidence(bound) == shown


def test_only_none_and_all_are_0_and_100_percent():
    shares = [share(value) for value in (0, 1e-6, 0.034, 0.5, 0.9999, 1)]
    assert shares == ["0%", "<0.1%", "3.4%", "50%", ">99%", "100%"]


def test_large_counts_and_spans():
    assert [compact(value) for value in (950, 12_500, 999_999)] == ["950", "12.5k", "1M"]
    assert duration_range(3 * 3600, 5 * 3600) == "3 to 5 hours"
    assert duration_range(5400, 3 * 86_400) == "90 minutes to 3 days"


def test_rewards_are_written_in_their_own_units():
    clicks = Units.of(RewardSettings(type="binary"), 0.034)
    assert (clicks.value(0.034), clicks.change(-0.0012)) == ("3.40%", "−0.12 pts")
    assert clicks.tolerance(0.007) == "0.7 percentage points"
    revenue = Units.of(RewardSettings(type="bounded", min=0, max=1000), 2.1)
    assert (revenue.value(2.134), revenue.change(-0.001)) == ("2.13", "−0.0010")


@pytest.mark.parametrize(
    ("lift", "shown"),
    [(-0.0015, "−0.0015"), (0.04, "+0.040"), (1.5, "+1.50"), (0, "0.00"), (-1e-17, "0.00")],
)
def test_a_small_figure_keeps_its_sign_and_two_digits(lift, shown):
    units = Units.of(RewardSettings(type="bounded", min=0, max=10), 5)
    assert (units.change(lift), units.value(lift)) == (shown, shown.removeprefix("+"))
