"""Puts the pages, their assets, the charts and the answers to failures on the app."""

from pathlib import Path

from fastapi import APIRouter, FastAPI
from fastapi.staticfiles import StaticFiles

from glmserve.api.problems import FORESEEN
from glmserve.web import downloads
from glmserve.web.failures import answer_person_or_program
from glmserve.web.gallery import Gallery
from glmserve.web.pages import comparison, lists, model, records, sign_in, versions


def add_site(app: FastAPI) -> None:
    app.state.gallery = Gallery(app.state.services)
    app.include_router(downloads.router)
    pages = APIRouter(include_in_schema=False)
    for module in (records, lists, model, comparison, versions, sign_in):
        pages.include_router(module.router)
    app.include_router(pages)
    for kind in FORESEEN:
        app.add_exception_handler(kind, answer_person_or_program)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
