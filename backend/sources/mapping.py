"""Reads a reward's fields from an event, with JMESPath.

An event holds a customer's details, so no error here repeats any part of one.
"""

import re
from collections.abc import Iterator
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature
from pydantic_core import from_json

from backend.errors import Invalid
from backend.storage.suggestion_ids import parse_suggestion_id
from backend.traffic.visitors import is_placeholder

FIELDS = (
    *("when", "suggestion_id", "user_id", "arm_id", "value", "experiment", "suggest_next"),
    *("metric", "currency", "event_id", "order_id", "occurred_at"),
)
Expressions = dict[str, str | None]

_DECIMAL = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
# An escape in JSON text. The group is half of a character, as left by cutting an emoji in two.
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)
# What a template makes of an uncounted visitor's null id.
_NO_SUGGESTION = ("null", "None", "undefined")
_KINDS = {bool: "true or false", str: "other text", list: "a list", dict: "an object"}

# As Stripe counts them. It keeps two decimals for ISK and UGX, which no longer have any.
_WHOLE = "bif clp djf gnf jpy kmf krw mga pyg rwf vnd vuv xaf xof xpf"
_THOUSANDTHS = "bhd jod kwd omr tnd"
_MINOR_UNITS = dict.fromkeys(_WHOLE.split(), 1) | dict.fromkeys(_THOUSANDTHS.split(), 1000)


class _Functions(Functions):
    """JMESPath has no arithmetic and no patterns of its own."""

    @signature({"types": ["number"]}, {"types": ["string"]})
    def _func_major_units(self, amount: float, currency: str) -> float:
        return amount / _MINOR_UNITS.get(currency.lower(), 100)

    @signature({"types": ["number"]}, {"types": ["number"]})
    def _func_multiply(self, left: float, right: float) -> float:
        return left * right

    @signature({"types": []})
    def _func_is_suggestion_id(self, text: object) -> bool:
        return isinstance(text, str) and parse_suggestion_id(text) is not None

    @signature({"types": []}, {"types": ["string"]})
    def _func_same_name(self, text: object, name: str) -> bool:
        return isinstance(text, str) and _bare(text) == _bare(name)

    @signature({"types": []}, {"types": ["string"]})
    def _func_field(self, holder: object, name: str) -> object:
        """The exact spelling comes first."""
        if not isinstance(holder, dict):
            return None
        alike = (value for key, value in holder.items() if _bare(key) == _bare(name))
        return next((value for value in (holder.get(name), *alike) if value is not None), None)


def _bare(name: str) -> str:
    """Segment's libraries take no notice of case, spaces or punctuation in a name."""
    return "".join(filter(str.isalnum, name)).lower()


_OPTIONS = jmespath.Options(custom_functions=_Functions())


def require_usable(mapping: Expressions) -> None:
    """Finds now the mistakes that would otherwise lose every reward later."""
    if mapping["value"] is None:
        raise Invalid("is required; for a constant, write `1` in backticks", "mapping.value")
    by_order = mapping.get("metric") and mapping.get("order_id")
    if mapping["suggestion_id"] is None and mapping["user_id"] is None and not by_order:
        raise Invalid("needs suggestion_id or user_id; for a metric, order_id will do", "mapping")
    for name, expression in mapping.items():
        if expression is not None:
            _require_expression(expression, f"mapping.{name}")


def parse_event(body: bytes) -> dict[str, Any]:
    # A broken character in a gift note must not cost the order its reward.
    body = _ESCAPE.sub(lambda found: b"?" if found[1] else found[0], body)
    try:
        event = from_json(body, allow_inf_nan=False)
    except ValueError:
        raise Invalid("The body is not strict JSON.") from None
    if not isinstance(event, dict):
        raise Invalid("The body must be one JSON object.")
    return event


def is_wanted(mapping: Expressions, event: dict[str, Any]) -> bool:
    # Python's truth is JMESPath's, except that the number 0 is true in JMESPath.
    if mapping["when"] is None:
        return True
    found = _evaluate(mapping, "when", event)
    return bool(found) or type(found) in (int, float)


def is_refund(refunds: Expressions, event: dict[str, Any]) -> bool:
    return bool(refunds) and is_wanted(refunds, event)


def read_refund(refunds: Expressions, event: dict[str, Any]) -> dict[str, Any]:
    """Its fields, with a value of 0 or less."""
    kind = _evaluate(refunds, "refund", event)
    value = 0 if kind == "full" else -abs(read_value(refunds, event))
    return {"value": value, "refund": kind}


def read_fields(mapping: Expressions, event: dict[str, Any]) -> dict[str, Any]:
    """The fields that the event has, but for its value. Empty text counts as absent."""
    names = [name for name in FIELDS if name not in ("when", "value")]
    found = {name: _evaluate(mapping, name, event) for name in names}
    if found["suggestion_id"] in _NO_SUGGESTION:
        found["suggestion_id"] = None
    if isinstance(found["user_id"], list):
        found["user_id"] = [
            user for user in found["user_id"] if user is not None and not is_placeholder(user)
        ] or None
    if str(mapping["value"]).startswith("`"):
        found["currency"] = None  # a constant is no amount
    return {name: value for name, value in found.items() if value not in (None, "")}


def has_value(mapping: Expressions, event: dict[str, Any]) -> bool:
    return _evaluate(mapping, "value", event) is not None


def read_value(mapping: Expressions, event: dict[str, Any]) -> float:
    found = _evaluate(mapping, "value", event)
    if isinstance(found, str) and _DECIMAL.fullmatch(found.strip()):
        return float(found)
    if found is None:
        raise Invalid(f"the event has nothing at {mapping['value']}", "value")
    if type(found) in _KINDS:
        raise Invalid(f'must be a number, or text like "39.95", not {_KINDS[type(found)]}', "value")
    return float(str(found))  # through text, a huge integer becomes infinity and not an error


def _evaluate(mapping: Expressions, name: str, event: dict[str, Any]) -> Any:
    expression = mapping.get(name)
    try:
        return None if expression is None else jmespath.search(expression, event, _OPTIONS)
    except (ValueError, TypeError, ArithmeticError, RecursionError):
        detail = f"a part of the event is missing or has the wrong type for {expression}"
        raise Invalid(detail, name) from None


def _require_expression(expression: str, field: str) -> None:
    try:
        calls = list(_calls(jmespath.compile(expression).parsed))
    except (JMESPathError, RecursionError) as error:
        cause = str(error).partition("\n")[0].removesuffix(", for expression:").rstrip(":")
        raise Invalid(
            f"is not JMESPath ({cause}). Text goes in 'single quotes', numbers in `backticks`",
            field,
        ) from None
    known = _Functions.FUNCTION_TABLE
    for name, count in calls:
        if name not in known:
            raise Invalid(f"there is no function {name}()", field)
        wanted = known[name]["signature"]
        if count < len(wanted) or (count > len(wanted) and not wanted[-1].get("variadic")):
            raise Invalid(f"{name}() cannot take {count} arguments", field)


def _calls(node: object) -> Iterator[tuple[str, int]]:
    if isinstance(node, dict):
        if node["type"] == "function_expression":
            yield node["value"], len(node["children"])
        for child in node["children"]:
            yield from _calls(child)
