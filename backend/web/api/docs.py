"""The OpenAPI spec, and a page to browse it that needs no network."""

from importlib.resources import files

from flask import Blueprint, Response, current_app, jsonify

blueprint = Blueprint(
    "docs",
    __name__,
    static_folder=str(files("flask_openapi_swagger") / "templates" / "swagger"),
    static_url_path="/docs/assets",
)

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>LinBAI API</title>
<link rel="icon" href="/docs/assets/images/swagger.svg">
<link rel="stylesheet" href="/docs/assets/css/swagger-ui.css">
<div id="api"></div>
<script src="/docs/assets/js/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "/openapi.json", dom_id: "#api", validatorUrl: null})</script>
</html>
"""


@blueprint.get("/docs")
def page() -> str:
    return _PAGE


@blueprint.get("/openapi.json")
def spec() -> Response:
    return jsonify(current_app.api_doc)  # type: ignore[attr-defined]
