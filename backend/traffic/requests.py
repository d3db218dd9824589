"""A request for suggestions or rewards, and how many are applied in one transaction."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

from sqlalchemy import Connection

from backend.errors import ServiceError
from backend.service import Service
from backend.traffic.transaction import Transaction

Answer = TypeVar("Answer")
Answer_co = TypeVar("Answer_co", covariant=True)


class Request(Protocol[Answer_co]):
    """Already validated. It may be applied again, after a rollback."""

    def __len__(self) -> int: ...

    def experiments(self) -> Iterable[int | str]:
        """The experiments to lock."""

    def announce(self, transaction: Transaction) -> None:
        """Tells the transaction's loaders which rows `apply` will ask for."""

    def apply(self, transaction: Transaction) -> Callable[[], Answer_co]:
        """Makes the changes, or raises a ServiceError having made none.

        The answer is built later, so that the labels of every request's arms are one query.
        """


def submit(service: Service, request: Request[Answer]) -> Answer:
    """Returns once the request is durable."""
    answer: Answer = service.commits.submit(request, partial(_apply_all, service))
    return answer


def look(service: Service, request: Request[Answer]) -> Answer:
    """For a request that enters nobody: it takes no lock, and nothing that it does is stored."""
    with service.database.read() as connection:
        return look_at_all(service, connection, [request])[0]


def look_at_all(
    service: Service, connection: Connection, requests: Sequence[Request[Answer]]
) -> list[Answer]:
    transaction = _announced(service, connection, requests, lock=False)
    answers = [request.apply(transaction) for request in requests]
    return [answer() for answer in answers]


def _announced(
    service: Service, connection: Connection, requests: Sequence[Request[Any]], *, lock: bool
) -> Transaction:
    references = {name for request in requests for name in request.experiments()}
    transaction = Transaction(connection, service.clock, references, lock=lock)
    for request in requests:
        request.announce(transaction)
    return transaction


def _apply_all(
    service: Service, connection: Connection, requests: Sequence[Request[Any]]
) -> list[Any]:
    transaction = _announced(service, connection, requests, lock=True)
    applied = [_apply(request, transaction) for request in requests]
    answers = [step if isinstance(step, ServiceError) else step() for step in applied]
    transaction.flush()
    return answers


def _apply(
    request: Request[Answer], transaction: Transaction
) -> Callable[[], Answer] | ServiceError:
    try:
        return request.apply(transaction)
    except ServiceError as error:
        return error
