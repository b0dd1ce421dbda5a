"""Puts the pages, their assets, the charts and the answers to failures on the app."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import APIRouter, FastAPI
from fastapi.staticfiles import StaticFiles

from glmserve.api.problems import FORESEEN
from glmserve.web import downloads
from glmserve.web.failures import answer_person_or_program
from glmserve.web.gallery import Gallery
from glmserve.web.pages import comparison, lists, model, records, sign_in, versions


def add_site(app: FastAPI) -> None:
    gallery = app.state.gallery = Gallery(app.state.services)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await asyncio.to_thread(gallery.studio.stop)

    app.include_router(downloads.router)
    pages = APIRouter(include_in_schema=False, lifespan=lifespan)
    for module in (records, lists, model, comparison, versions, sign_in):
        pages.include_router(module.router)
    app.include_router(pages)
    for kind in FORESEEN:
        app.add_exception_handler(kind, answer_person_or_program)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
