"""Reads queries and forms, where an empty field means that nothing was given."""

import hmac
import json
from collections.abc import Mapping
from typing import Any, TypeVar

from flask import Response, request
from pydantic import BaseModel, ValidationError

from backend.access.submissions import UNREPEATED, Submission
from backend.errors import Conflict, Invalid, ServiceError
from backend.web.api.problems import BadFields
from backend.web.dashboard.access import read_cookie
from backend.web.dashboard.rendering import render_page

Model = TypeVar("Model", bound=BaseModel)

REFUSALS = (BadFields, Conflict, Invalid)  # what the person at a form can put right


def read_query(model: type[Model]) -> Model:
    return checked(model, _filled(request.args, model))


def read_form(model: type[Model], **more: object) -> Model:
    return checked(model, _filled(request.form, model) | more)


def checked(model: type[Model], values: Mapping[str, object]) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise BadFields(error) from None


def submission() -> Submission:
    """The same for a double click or a reload, and another once a field is changed."""
    if not request.form.get("form_id"):
        return UNREPEATED  # a page from before the upgrade
    # The token is signed with the time, so Back brings another.
    fields = sorted(field for field in request.form.items(multi=True) if field[0] != "csrf_token")
    sent = json.dumps([request.path, fields])
    return Submission(hmac.digest(str(read_cookie("session")).encode(), sent.encode(), "sha256"))


def form_page(template: str, error: ServiceError | None, **context: Any) -> Response:
    """A small form, with what was typed into it and why that was refused, if it was."""
    status, values = error.status if error else 200, request.values.to_dict()
    return render_page(template, status, refusal=error, values=values, errors={}, **context)


def _filled(sent: Mapping[str, str], model: type[BaseModel]) -> dict[str, object]:
    return {name: sent[name].strip() for name in model.model_fields if sent.get(name, "").strip()}
