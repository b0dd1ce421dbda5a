"""The part of a name's page that scores its newest version beside the live one."""

from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool

from glmserve.api.routing import ServicesDep
from glmserve.web.rendering import page_router, render_page

router = page_router()


@router.get("/names/{name}/newest")
async def newest_beside_live(request: Request, services: ServicesDep, name: str) -> Response:
    named = await run_in_threadpool(services.names.get, name)
    newest, comparison = named.versions[0], None
    if newest.version != named.live_version:
        comparison = await services.heavy.run(services.comparisons.compare, name, newest.version)
    return await run_in_threadpool(
        render_page, request, "newest_scores.html", comparison=comparison, newest=newest
    )
