"""Cross-validated models that you can read: a service, its client and two estimators."""

from importlib import import_module
from typing import TYPE_CHECKING

from glmserve.errors import GlmserveError, GlmserveWarning

if TYPE_CHECKING:
    from glmserve.client import Client, Model
    from glmserve.estimators import Classifier, Regressor
else:
    # Loaded on first use: every process of the service imports this package too.
    _HOMES = {
        "Client": "client",
        "Model": "client",
        "Classifier": "estimators",
        "Regressor": "estimators",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *_HOMES})


__all__ = ["Classifier", "Client", "GlmserveError", "GlmserveWarning", "Model", "Regressor"]
