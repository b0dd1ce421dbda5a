"""The OpenAPI document, and a /docs page that needs no internet."""

from importlib.resources import files
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from glmserve.api.examples import EXAMPLE_MODEL, UPLOAD
from glmserve.json_types import Problem

DELETING = "Deleting"

DESCRIPTION = f"""\
Send a table or name a built-in dataset, and get a cross-validated model that you can read.

The examples build on each other, so **run them from the top down**, as often as you like:

1. `POST /api/v1/datasets` uploads a table of houses. **Copy the `id`** of its answer, which starts
   with `ds_`. To send a file of your own, choose `multipart/form-data` there.
2. `POST /api/v1/jobs` trains the model `{EXAMPLE_MODEL}`. Before you press Execute, **paste that
   id** into the body, in place of `{UPLOAD}`.
3. `POST /api/v1/models/{{id}}/predict` gives the price of a house. For a model of your own, give
   the job's `model_id` and your own columns.

Where another route needs an id, it says which answer to paste it from.

A failure is a problem document: `code` is stable, and `detail` names the cause and the fix.
If the server has API keys, press **Authorize** first.
"""

# Swagger UI has dark colours, but doesn't ask the browser for its theme.
# Its lines are so close that one's code hides the next.
_HEAD = b"""<style>.swagger-ui .info :is(li, p) { line-height: 2; }</style>
<script>
const dark = matchMedia("(prefers-color-scheme: dark)");
(dark.onchange = () => document.documentElement.classList.toggle("dark-mode", dark.matches))();
</script>"""


def install_documentation(app: FastAPI) -> None:
    assets = files("fastapi_offline") / "static"
    app.mount("/docs/assets", StaticFiles(directory=str(assets)))

    @app.get("/docs", include_in_schema=False)
    async def docs_page() -> HTMLResponse:
        page = get_swagger_ui_html(
            title=f"{app.title} API",
            openapi_url="openapi.json",
            swagger_js_url="docs/assets/swagger-ui-bundle.js",
            swagger_css_url="docs/assets/swagger-ui.css",
            swagger_favicon_url="data:,",
            swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        )
        return HTMLResponse(bytes(page.body).replace(b"</head>", _HEAD + b"</head>"))

    @app.get("/openapi.json", include_in_schema=False)
    def openapi_document() -> JSONResponse:
        return JSONResponse(_completed(app.openapi()))


def _completed(document: dict[str, Any]) -> dict[str, Any]:
    components = document["components"]
    components["schemas"]["Problem"] = Problem.model_json_schema(mode="serialization")
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    # The empty alternative is a server without keys.
    document["security"] = [{"key": []}, {}]
    sections: dict[str, None] = {}
    for operations in document["paths"].values():
        for method, operation in operations.items():
            for parameter in operation.get("parameters", []):
                # Beside a default, Swagger UI shows the example and sends the default.
                if "examples" in parameter:
                    parameter["schema"].pop("default", None)
            # Deletions come last, so that no example removes what a later one needs.
            if method == "delete":
                operation["tags"] = [DELETING]
            else:
                sections |= dict.fromkeys(operation.get("tags", []))
    document["tags"] = [{"name": name} for name in [*sections, DELETING]]
    return document
