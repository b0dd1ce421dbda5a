"""Who is told of a failure how: a person by a page, and a program by a problem document."""

from fastapi import Request, Response

from glmserve.api.guard import wants_page
from glmserve.api.problems import answer_failure, diagnose
from glmserve.web.form_words import in_form_words
from glmserve.web.rendering import failure_page


async def answer_person_or_program(request: Request, error: Exception) -> Response:
    if not wants_page(request.scope):
        is_from_form = request.headers.get("X-Requested-With") == "glmserve-page"
        return await answer_failure(request, error, in_form_words if is_from_form else str)
    status, code, detail, _ = diagnose(request, error)
    if code in ("unknown_route", "method_not_allowed"):
        detail = "There is no page at this address."
    return failure_page(request, status, detail)
