"""Ids and names go from a file to every answer as they were written."""

import pytest

IDS = ["007", "7", "1e3", "NA", "a/b"]
NAMES = ["Größe", "価格", "<script>", "=1+1"]


def parsed(api, text):
    return api.ok("POST", "/catalogs/parse", content=text.encode())["arms"]


def test_ids_that_look_alike_stay_distinct_and_unchanged(api):
    slug = api.create(parsed(api, "\n".join(["id", *IDS])), control_arm_id="007")
    suggestions = api.suggest_many(slug, 50)
    api.reward_many(suggestions, lambda arm_id: 5)
    api.step()

    assert list(api.arms(slug)) == IDS
    assert {suggestion["arm"]["id"] for suggestion in suggestions} == set(IDS)
    assert {row["arm_id"] for row in api.export(slug)} == set(IDS)
    assert set(api.items(slug, "phases")[0]["allocation"]) == set(IDS)
    assert api.ok("GET", f"/experiments/{slug}/state")["active_arms"] == IDS

    api.act(slug, "withdrawals", arm_id=7)
    api.act(slug, "withdrawals", arm_id="a/b")
    withdrawn = [id for id, arm in api.arms(slug).items() if arm["status"] == "withdrawn"]
    assert withdrawn == ["7", "a/b"]
    assert api.experiment(slug)["control_arm_id"] == "007"


def test_names_are_shown_and_exported_as_text(api):
    slug = api.create(parsed(api, "\n".join(["id,name", *(f"{n},{n}" for n in NAMES)])))
    assert [arm["name"] for arm in api.arms(slug).values()] == NAMES
    assert {suggestion["arm"]["name"] for suggestion in api.suggest_many(slug, 40)} == set(NAMES)
    api.suggest(slug, user_id="=2+2")

    rows = api.export(slug)
    assert {row["arm_id"] for row in rows} == {"Größe", "価格", "<script>", "'=1+1"}
    assert rows[-1]["user_id"] == "'=2+2"
    assert api.get(f"/experiments/{slug}/export.csv").headers["Content-Type"].startswith("text/csv")


def test_a_file_from_excel_gives_the_arms_of_the_clean_one(api):
    clean = 'id,name,year\nm1,"Good, bad",1966\nm2,Heat,1995\n'
    arms = parsed(api, "\ufeff" + clean.replace("\n", "\r\n") + "\r\n")
    assert arms == parsed(api, clean)
    assert arms[0] == {"id": "m1", "name": "Good, bad", "features": {"year": 1966}}


@pytest.mark.parametrize("fault", ["m1,Jaws,1975", "m3,Jaws"])
def test_a_repeated_id_or_a_short_row_is_refused_with_its_line(api, fault):
    text = f"id,name,year\nm1,Alien,1979\nm2,Heat,1995\n{fault}\nm4,Up,2009\n"
    response = api.post("/catalogs/parse", content=text)
    assert response.status_code == 422
    assert response.json()["detail"].startswith("line 4: ")
    assert api.ok("GET", "/experiments")["items"] == []


def test_an_export_before_any_traffic_is_the_header_alone(api):
    export = api.get(f"/experiments/{api.create()}/export.csv").text
    header = "suggestion_id,phase,arm_id,user_id,issued_at,status,value,rewarded_at"
    assert export.splitlines() == [header]
