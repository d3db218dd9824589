import io

import numpy as np
import pytest
from sqlalchemy import select, update

from backend.learning.verification import verify
from backend.storage.tables import checkpoints

ARMS = [{"id": arm, "features": [1, x]} for x, arm in enumerate("abc")]


def altered(state, name):
    arrays = dict(np.load(io.BytesIO(state)))
    arrays[name] = arrays[name] + np.ones_like(arrays[name])
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("algorithm", "alter", "named"),
    [
        ("xy-adaptive", lambda state: altered(state, "direct.log_wealth"), "direct.log_wealth"),
        ("xy-adaptive", lambda state: state[:100], "damaged"),
        ("xy-static", lambda state: altered(state, "totals"), "totals"),
    ],
)
def test_an_altered_state_is_reported(api, algorithm, alter, named):
    slug = api.create(ARMS, algorithm=algorithm)
    api.play(slug, lambda _: 5, most=100)
    assert verify(api.service, slug).agrees
    with api.service.database.write() as connection:
        state = connection.scalar(select(checkpoints.c.state))
        connection.execute(update(checkpoints).values(state=alter(state)))
    (difference,) = verify(api.service, slug).differences
    assert "the algorithm's state" in difference
    assert named in difference
