import pytest

from backend.catalog import CatalogError, read_catalog, read_outcomes
from tests.support.data import shared_data

IDS = ["007", "7"]


def entries(content):
    outcomes = read_outcomes(content.encode(), IDS)
    assert not outcomes.are_means
    return list(zip(outcomes.arm, outcomes.value, outcomes.count, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "id,reward,count\n007,1,2\n007,0,1\n7,0,1\n7,1,0\n",
        "id,reward,count\n007,1.000,2.000\n007,0.000,1.000\n7,0.000,1.000\n",
        "id,reward\n7,0\n007,1\n007,0\n007,1.0\n",
        "userId,movieId,rating,timestamp\n7,7,0,5\n7,007,1,6\n8,007,0,7\n9,007,1,8\n",
        "id,film_id,rating\n5,7,0\n6,007,1\n7,007,0\n8,007,1\n",
        "Film;Clicked\r\n7;no\r\n007;yes\r\n007;FALSE\r\n007;true\r\n",
        "Last week\n\nID\tImpressions\tClicks\n007\t3\t2\n7\t1\t0\nTotal\t4\t2\n",
        '{"id": "007", "reward": true, "n": 2}\n{"id": "007", "reward": 0, "n": 1}\n'
        '{"id": 7, "reward": 0, "n": 1}',
    ],
)
def test_every_form_gives_the_same_outcomes(content):
    assert entries(content) == [(0, 0, 1), (0, 1, 2), (1, 0, 1)]


def test_a_separator_in_a_count_groups_thousands():
    assert entries("id;reward;count\n007;0,5;1.000\n7;1;1.200\n") == [(0, 0.5, 1000), (1, 1, 1200)]
    assert entries('id,reward,count\n007,0.5,"1,000"\n7,1,3\n') == [(0, 0.5, 1000), (1, 1, 3)]


def test_guessed_means_are_marked_and_in_the_arms_order():
    outcomes = read_outcomes(b"id,mean\n7,4%\n007,2.5%\n", IDS)
    assert outcomes.are_means
    assert outcomes.value.tolist() == outcomes.means.tolist() == [0.025, 0.04]


def test_rows_for_other_items_are_skipped_with_a_warning():
    outcomes = read_outcomes(b"id,reward\n007,1\n7,3\n8,5\n8,5\n7,4\n", IDS)
    assert outcomes.means.tolist() == [1, 3.5]
    assert "(2): '8'" in outcomes.warnings[0].detail


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,reward\n7,1\n7,0\n", "no outcomes for '007'"),
        ("id,reward,count\n007,1,0\n7,1,1\n", "no outcomes for '007'"),
        ("id,reward\nx,1\ny,0\n", "outcomes are for 'x', 'y', but the catalog has '007', '7'"),
        ("id,reward\n007,1\n7,\n", "line 3: the empty cell .* is not a reward"),
        ("id,reward\n007,1\n7,NaN\n", "line 3: 'NaN'"),
        ("id,reward\n007,1\n7,1e999\n", "line 3: .* not a finite number"),
        ("id,reward\n007,1\n,1\n", "line 3: the id is empty"),
        ("id,reward,count\n007,1,2\n7,1,-2\n", "line 3: '-2' .* not a whole number"),
        ("id,reward,count\n007,1,2.5\n7,1,2\n", "line 2: '2.5' .* not a whole number"),
        ("id;reward\n007;1.234\n7;5\n", "line 2: .* could be 1.234 or 1234"),
        ("id,clicks,views\n007,5,3\n7,1,2\n", "line 2: .* more than its 3 trials"),
        ("id,revenue,visitors\n007,500,30\n7,100,20\n", "could be a total"),
        ("id,mean\n007,1\n7,2\n7,3\n", "line 4: '7' has more than one mean"),
        ("id,colour\n007,red\n7,blue\n", "outcomes need `id,reward`"),
        ("007,1\n7,0\n", "no header"),
        ("id,reward\n", "no outcomes"),
    ],
)
def test_unusable_outcomes_are_explained(content, cause):
    with pytest.raises(CatalogError, match=cause):
        read_outcomes(content.encode(), IDS)


def test_the_real_best_film():
    folder = shared_data("movies")
    ids = [arm["id"] for arm in read_catalog((folder / "arms.csv").read_bytes()).arms]
    outcomes = read_outcomes((folder / "outcomes.csv").read_bytes(), ids)
    assert ids[outcomes.means.argmax()] == "tt0111161"


def test_an_arm_can_be_called_total():
    outcomes = read_outcomes(b"id,reward\nMint,1\nTotal,3\n", ["Mint", "Total"])
    assert outcomes.means.tolist() == [1, 3]
