from backend.results import arms, events, phases


def pages(api, slug, kind, **query):
    found, cursor = [], {}
    while True:
        response = api.get(f"/experiments/{slug}/{kind}", params=query | cursor)
        found.append(response)
        if (following := response.json()["next_cursor"]) is None:
            return found
        cursor = {"cursor": following}


def joined(responses):
    return [item for response in responses for item in response.json()["items"]]


def test_a_page_ends_early_by_size_and_nothing_is_lost(api, monkeypatch):
    slug = api.create([{"id": f"arm-{n}", "payload": "x" * 900} for n in range(12)])
    api.play(slug, lambda _: 5, batch=200, most=1000)
    for letter in "yz":
        change = {"arms": [{"id": "arm-0", "payload": letter * 3000}]}
        api.ok("PATCH", f"/experiments/{slug}", change)
    for module, kind in ((phases, "phases"), (events, "events"), (arms, "arms")):
        (whole,) = pages(api, slug, kind)
        monkeypatch.setattr(module, "_PAGE_BYTES", 2500)
        cut = pages(api, slug, kind)
        assert len(cut) > 1
        assert joined(cut) == joined([whole])
    assert all(len(page.content) < 2600 for page in pages(api, slug, "phases"))
    monkeypatch.setattr(phases, "_PLAN_BYTES", 1)
    each = pages(api, slug, "phases")
    assert [page.json()["items"] for page in each] == [[item] for item in joined(each)]
    bare = [item | {"allocation": None, "tally": None} for item in joined(each)]
    assert joined(pages(api, slug, "phases", by_arm="false")) == bare
