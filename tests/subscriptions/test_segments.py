"""Events about an experiment with segments."""

from tests.experiments.test_segments import DEVICES, close, each
from tests.support.subscribers import Subscriber, deliver


def test_subscribers_hear_of_each_segment_and_then_of_the_whole(api, start_receiver):
    subscriber = Subscriber(api, start_receiver(), events=["experiment.closed"])
    slug = api.create(segments=DEVICES)
    close(api, slug, "phone")
    whole = api.act(slug, "stop")
    deliver(api)
    heard = [event["data"] for event in subscriber.events()]
    assert [(one["segment"], one["winner"]) for one in heard] == [
        ("phone", "a"),
        ("desktop", None),
        (None, None),
    ]
    assert {(one["experiment_id"], one["slug"]) for one in heard} == {(whole["id"], slug)}
    assert each(heard[-1], "winner") == ["a", None]
    api.act(slug, "reopen")
    deliver(api)
    later = [(event["type"], event["data"]["segment"]) for event in subscriber.events()[3:]]
    assert later == [("experiment.reopened", "desktop"), ("experiment.reopened", None)]
