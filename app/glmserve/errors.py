"""Failures that a person can act on. Each becomes a problem document or a job's error."""


class GlmserveError(Exception):
    """`code` is stable; `detail` names the cause and the fix; `field` is the option to change."""

    status = 500

    def __init__(self, code: str, detail: str, *, field: str | None = None) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.field = field

    def __str__(self) -> str:
        return self.detail


class NotFound(GlmserveError):
    status = 404


class Conflict(GlmserveError):
    status = 409


class TooLarge(GlmserveError):
    status = 413


class InvalidInput(GlmserveError):
    status = 422


class FitFailed(GlmserveError):
    """The spec was valid, but no model exists for it."""

    status = 422


class Busy(GlmserveError):
    """Worth trying again later."""

    status = 429


class Unavailable(GlmserveError):
    """The disk or the database can't take the request now."""

    status = 503


class Unreachable(Unavailable):
    """A client got no answer, or only a part of one."""


class KeyRefused(GlmserveError):
    """The key is missing or wrong, or is not allowed to do this."""

    status = 401


class JobFailed(GlmserveError):
    """The job that a client waited for failed, or was cancelled."""


class GlmserveWarning(UserWarning):
    """A doubt about a result, for callers in Python. `code` is stable."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class TrainingWarning(GlmserveWarning):
    """One that the model keeps among its `warnings`."""
