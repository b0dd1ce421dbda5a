"""What every page shares: templates, security headers, paging and failures as pages."""

import json
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute

from glmserve.errors import GlmserveError, NotFound
from glmserve.model.families import FAMILIES, family_of
from glmserve.services.bundle import Services
from glmserve.web import wording
from glmserve.web.charts.labels import short
from glmserve.web.form_fields import option_name, short_spec, spec_words
from glmserve.web.form_words import in_form_words
from glmserve.web.gallery import Gallery
from glmserve.web.verdict import baseline_scores, score_tiles
from glmserve.wording import counted

if TYPE_CHECKING:
    from jinja2 import Environment

PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
# A chart or a report carries its own styles and pictures, and can run and load nothing.
DOCUMENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


async def _gallery(request: Request) -> Gallery:
    gallery: Gallery = request.app.state.gallery
    return gallery


GalleryDep = Annotated[Gallery, Depends(_gallery)]
PageNumber = Annotated[int, Query(ge=1, le=10_000_000)]


@cache
def templates(root: str = "") -> "Environment":
    """`root` is the path prefix. Every address in a template starts with `{{ root }}`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("glmserve.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(families=FAMILIES, family_of=family_of, root=root)
    environment.globals.update(score_tiles=score_tiles, baseline_scores=baseline_scores)
    environment.globals.update(cell_range=wording.cell_range)
    environment.filters.update(
        number=wording.number,
        score=wording.score,
        factor=wording.factor,
        span=wording.span,
        cell=wording.cell,
        value_range=wording.value_range,
        percent=wording.percent,
        counted=counted,
        words=wording.words,
        metric_name=wording.metric_name,
        dataset_title=wording.dataset_title,
        model_title=wording.model_title,
        method_name=wording.method_name,
        form_name=wording.form_name,
        term_title=wording.term_title,
        axis_name=wording.axis_name,
        short_spec=short_spec,
        spec_words=spec_words,
        option_name=option_name,
        short=short,
        form_words=in_form_words,
        # Unlike tojson, this is escaped as any other text is.
        json=lambda value, indent=None: json.dumps(value, ensure_ascii=False, indent=indent),
    )
    return environment


def render_html(services: Services, template: str, **context: object) -> str:
    @cache
    def dataset_name(dataset_id: str | None) -> str | None:
        """Jobs and models outlive their datasets, so there may be none."""
        with suppress(NotFound):
            return wording.dataset_title(services.datasets.get(dataset_id)) if dataset_id else None
        return None

    context |= {"dataset_name": dataset_name, "keyed": services.access.required}
    return templates(services.settings.path_prefix).get_template(template).render(context)


def render_page(request: Request, template: str, status: int = 200, **context: object) -> Response:
    html = render_html(request.app.state.services, template, url=request.url, **context)
    return HTMLResponse(html, status, security_headers(PAGE_POLICY))


def failure_page(request: Request, status: int, detail: str) -> Response:
    title = "Not found" if status == 404 else "That can't be shown"
    return render_page(request, "failure.html", status, title=title, detail=detail)


def svg_response(svg: bytes) -> Response:
    return Response(svg, headers=security_headers(DOCUMENT_POLICY), media_type="image/svg+xml")


def security_headers(policy: str) -> dict[str, str]:
    return {"Content-Security-Policy": policy, "Referrer-Policy": "same-origin"}


def page_router() -> APIRouter:
    return APIRouter(route_class=_PageRoute)


class _PageRoute(APIRoute):
    """Shows a failure as a page, where the API would send a problem document."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_page(request: Request) -> Response:
            try:
                return await handle(request)
            except GlmserveError as error:
                return failure_page(request, error.status, error.detail)
            except RequestValidationError as error:
                fault = error.errors()[0]
                key = next(step for step in reversed(fault["loc"]) if isinstance(step, str))
                detail = f"The address has a wrong value for “{key}”. {fault['msg']}."
                return failure_page(request, 422, detail)

        return handle_as_page
