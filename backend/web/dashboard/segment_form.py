"""The form's segments, and its priors from an earlier experiment's export."""

from collections.abc import Mapping
from typing import Any

from werkzeug.datastructures import FileStorage

from backend.catalog import CatalogError, read_priors
from backend.errors import Invalid
from backend.experiments.factors import split_levels
from backend.web.dashboard.typed_numbers import typed_count

DEFAULTS = {"segment_key": "", "segment_values": "", "prior_weight": ""}


def segments_of(form: Mapping[str, str]) -> dict[str, Any] | None:
    key, values = form["segment_key"].strip(), split_levels(form["segment_values"])
    if values and not key:
        raise Invalid("Say what these are values of, such as device.", "segment_key")
    if key and not values:
        raise Invalid("List the segments, with commas between.", "segment_values")
    return {"key": key, "values": values} if key else None


def priors_of(form: Mapping[str, str], file: FileStorage | None) -> dict[str, Any] | None:
    if not file:
        return None
    weight = typed_count(form, "prior_weight") if form["prior_weight"].strip() else None
    try:
        return read_priors(file.read(), weight=weight).priors
    except CatalogError as error:
        raise Invalid(f"The export cannot be used: {error}.", "prior_weight") from error
