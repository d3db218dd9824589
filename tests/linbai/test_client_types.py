"""Holds the client's types to the server's OpenAPI document."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import pytest

from linbai.client import types

REQUESTS = {"NewArm", "Settings", "Changes", "Reward"}
SCHEMA_OF = {
    "Settings": "NewExperiment",
    "Changes": "ExperimentChange",
    "Notice": "ExperimentWarning",
    "BatchResult": "RewardItemResult",
    "Catalog": "ParsedCatalog",
    "Key": "CreatedKey",
}
ARGUMENTS = {"Settings": {"name", "arms", "reward"}}  # `create_experiment` takes these apart
KINDS = {
    NoneType: "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    datetime: "string",
    list: "array",
    Sequence: "array",
    dict: "object",
    Mapping: "object",
}
SHAPES = {name: shape for name, shape in vars(types).items() if is_typeddict(shape)}
del SHAPES["EventDetails"]  # checked as a part of Reward
del SHAPES["CommonSettings"]  # and this of Settings and Changes


@pytest.fixture(scope="module")
def schemas(shared_api):
    return shared_api.get(f"{shared_api.url}/openapi.json").json()["components"]["schemas"]


def client_values(hint):
    """What a hint allows, as paths such as ("array", "object", "Counts")."""
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint is Any:
        return {()}
    if is_typeddict(hint):
        return {("object", SCHEMA_OF.get(hint.__name__, hint.__name__))}
    if origin in (Union, UnionType):
        return set().union(*map(client_values, arguments))
    if origin is Literal:
        return {("string", value) for value in arguments}
    if KINDS[origin] == "array":
        return {("array", *item) for item in client_values(arguments[0])}
    return {(KINDS[origin],)}


def server_values(schema):
    if "anyOf" in schema:
        return set().union(*map(server_values, schema["anyOf"]))
    if name := schema.get("$ref", "").rpartition("/")[2]:
        same = {"Notice": "ExperimentWarning"}  # a catalog's warning has the same fields
        return {() if name == "JsonValue" else ("object", same.get(name, name))}
    if "enum" in schema:
        return {("string", value) for value in schema["enum"]}
    if schema.get("type") == "array":
        return {("array", *item) for item in server_values(schema["items"])}
    return {(schema["type"],) if "type" in schema else ()}


def unmatched(sent, taken):
    """A shorter path says less, and matches any that it begins."""
    return {one for one in sent if not any(one[: len(to)] == to[: len(one)] for to in taken)}


@pytest.mark.parametrize(
    ("name", "schema_name"),
    [*((name, SCHEMA_OF.get(name, name)) for name in SHAPES), ("Notice", "Notice")],
)
def test_a_type_has_the_servers_fields_and_values(schemas, name, schema_name):
    shape, schema = SHAPES[name], schemas[schema_name]
    hints, apart = get_type_hints(shape), ARGUMENTS.get(name, set())
    assert hints.keys() == schema["properties"].keys() - apart
    for field, hint in hints.items():
        ours, theirs = client_values(hint), server_values(schema["properties"][field])
        assert not (unmatched(ours, theirs) if name in REQUESTS else unmatched(theirs, ours)), field
    if name in REQUESTS:
        assert shape.__required_keys__ == set(schema.get("required", ())) - apart
