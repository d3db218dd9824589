"""Visitors over raw keep-alive HTTP, which leaves most of the machine to the server."""

import asyncio
import json
import random
import threading
import time
from collections.abc import Sequence
from typing import Any

from tests.support.api import ADMIN_KEY

CONNECTIONS = 32
BATCH = 1000


class Connection:
    async def open(self, port: int) -> "Connection":
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port)
        return self

    async def post(self, path: str, body: object) -> Any:
        data = json.dumps(body).encode()
        self._writer.write(
            f"POST /api/v1{path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n"
            f"Content-Type: application/json\r\nAuthorization: Bearer {ADMIN_KEY}\r\n\r\n".encode()
            + data
        )
        head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        length = int(head.partition(b"content-length:")[2].partition(b"\r")[0])
        answer = await self._reader.readexactly(length)
        if head[9:10] != b"2":
            raise RuntimeError(answer.decode())
        return json.loads(answer)

    async def suggest(self, slug: str) -> str:
        answer = await self.post(f"/experiments/{slug}/suggestions", {"user_id": _new_user()})
        return str(answer["id"])

    async def reward(self, suggestion_id: str, query: str = "") -> None:
        answer = await self.post(f"/rewards{query}", _reward(suggestion_id))
        if answer["status"] != "accepted":
            raise RuntimeError(answer)

    async def batch_round(self, slug: str, size: int = BATCH, query: str = "") -> None:
        users = {"user_ids": [_new_user() for _ in range(size)]}
        shown = await self.post(f"/experiments/{slug}/suggestions/batch", users)
        rewards = [_reward(suggestion["id"]) for suggestion in shown["suggestions"]]
        answer = await self.post(f"/rewards/batch{query}", {"rewards": rewards})
        if any(result["status"] != "accepted" for result in answer["results"]):
            raise RuntimeError("a reward was not accepted")

    def close(self) -> None:
        self._writer.close()


def _new_user() -> str:
    return f"{random.getrandbits(128):032x}"


def _reward(suggestion_id: str) -> dict[str, object]:
    """The same for every arm, so that no experiment closes and every arm stays in play."""
    return {"suggestion_id": suggestion_id, "value": random.randint(0, 10)}


async def single_rounds(ports: Sequence[int], slugs: Sequence[str], seconds: float) -> float:
    """Rounds a second, as fast as the servers answer."""
    started = time.perf_counter()

    async def visit(port: int) -> int:
        connection, rounds = await Connection().open(port), 0
        while time.perf_counter() - started < seconds:
            await connection.reward(await connection.suggest(random.choice(slugs)))
            rounds += 1
        connection.close()
        return rounds

    rounds = await asyncio.gather(*(visit(ports[n % len(ports)]) for n in range(CONNECTIONS)))
    return sum(rounds) / (time.perf_counter() - started)


async def batch_rounds(port: int, slug: str, total: int) -> float:
    started = time.perf_counter()

    async def visit() -> None:
        connection = await Connection().open(port)
        for _ in range(total // (2 * BATCH)):
            await connection.batch_round(slug)
        connection.close()

    await asyncio.gather(visit(), visit())
    return total / (time.perf_counter() - started)


async def paced_latencies(
    port: int, slug: str, rate: float, seconds: float, stop: threading.Event | None = None
) -> list[float]:
    """Suggestion latencies at a fixed rate of rounds, for so long or until `stop`.

    Each is timed from when it was due, so a stall counts against every request that it delays.
    """
    started, latencies = time.perf_counter(), []
    schedule = iter(range(int(rate * seconds)))

    async def visit() -> None:
        connection = await Connection().open(port)
        for number in schedule:
            if stop and stop.is_set():
                break
            due = started + number / rate
            if (early := due - time.perf_counter()) > 0:
                await asyncio.sleep(early)
                due = time.perf_counter()
            suggestion_id = await connection.suggest(slug)
            latencies.append(time.perf_counter() - due)
            await connection.reward(suggestion_id)
        connection.close()

    await asyncio.gather(*(visit() for _ in range(CONNECTIONS)))
    return latencies


async def update_delays(port: int, slugs: Sequence[str], seconds: float) -> list[float]:
    """From sending a reward to the answer of `?wait=true`, which follows the stored update."""
    connection, started, delays = await Connection().open(port), time.perf_counter(), []
    while time.perf_counter() - started < seconds:
        suggestion_id = await connection.suggest(random.choice(slugs))
        sent = time.perf_counter()
        await connection.reward(suggestion_id, "?wait=true")
        delays.append(time.perf_counter() - sent)
        await asyncio.sleep(random.uniform(0, 0.1))
    connection.close()
    return delays
