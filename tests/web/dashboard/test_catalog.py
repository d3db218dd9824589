"""Uploading a newer catalog."""

from playwright.sync_api import expect

VALUE_OF = {"a": 2, "b": 8, "c": 3, "d": 10}.get


def preview(admin, slug, text, status=200):
    files = {"catalog": ("today.csv", text.encode())}
    return admin.submit(f"/experiments/{slug}/catalog", status, files=files)


def save(admin, slug, page, status=200, **more):
    fields = {name: page.value(name) for name in ("experiment_id", "arms", "digest")}
    return admin.submit(f"/experiments/{slug}/catalog", status, **fields | more)


def test_a_preview_changes_nothing_and_is_saved_once(site, admin):
    slug = site.create("abc")
    page = preview(
        admin, slug, "id,availability\na,in stock\nb,sold out\nc,in stock\n<d>,in stock\n"
    )
    assert "New (1): <d> No longer available (1): b" in page.part("changes")
    assert len(site.arms(slug)) == 3
    save(admin, slug, page)
    results = save(admin, slug, page)
    assert results.text.count("Catalog: 1 arm added, 1 arm unavailable") == 1
    assert "Started with 3 arms" in results.text
    assert "Unavailable" in results.part("leaderboard")
    admin.submit(f"/experiments/{slug}/edit/arm?arm=b", was_available="no", available="yes")
    assert site.arms(slug)["b"]["available"]


def test_a_stale_preview_is_shown_anew(site, admin):
    slug = site.create("abc")
    page = preview(admin, slug, "id\na\nb\n")
    site.act(slug, "arms", arms=[{"id": "d"}])
    again = save(admin, slug, page, 409)
    assert "No longer available (2): c, d" in again.part("changes")
    assert site.experiment(slug)["arms_unavailable"] == 0


def test_a_bad_file_or_one_that_takes_most_arms_away_is_held_back(site, admin):
    slug = site.create("abc")
    assert "repeats the id" in preview(admin, slug, "id\na\na\n", 422).text
    page = preview(admin, slug, "id\nx\ny\n")
    assert "would take away 3 of the 3" in save(admin, slug, page, 409).text
    save(admin, slug, page, confirm="on")
    assert site.experiment(slug)["arms_unavailable"] == 3


def test_the_best_two_are_both_marked(site, admin):
    slug = site.create("abcd", top=2)
    site.play_batch(slug, VALUE_OF, 16)
    assert "d and b are recommended but not proven" in admin.open(f"/experiments/{slug}").text
    site.play(slug, VALUE_OF)
    site.ok("PATCH", f"/experiments/{slug}", {"arms": [{"id": "d", "available": False}]})
    page = admin.open(f"/experiments/{slug}")
    assert page.part("leaderboard").count("Winner") == 2
    assert "not being served: d" in page.text
    assert 'id="reopen"' in page.html


def test_in_a_browser_a_new_arm_reopens_a_result(page, server):
    slug = server.api.create("abc")
    assert server.api.play(slug, VALUE_OF)["winner"] == "b"
    page.goto(f"/experiments/{slug}")
    page.get_by_role("link", name="Update catalog").click()
    file = {
        "name": "today.csv",
        "mimeType": "text/csv",
        "buffer": "id;name\nb;b\nc;c\nd;Café\n".encode(),
    }
    page.get_by_label("File").set_input_files(file)
    page.get_by_role("button", name="Preview the changes").click()
    page.get_by_label("Reopen the experiment").check()
    page.get_by_role("button", name="Update the catalog").dblclick()
    expect(page.get_by_text("Catalog: 1 arm added, 1 arm unavailable")).to_be_visible()
    assert server.api.experiment(slug)["status"] == "running"
    assert server.api.arms(slug)["d"]["name"] == "Café"
