"""Every service, as routes and pages find them at `app.state.services`."""

import tempfile
from functools import partial

from glmserve.heavy.budget import MemoryBudget, Seat
from glmserve.heavy.processes import Forker, Shared
from glmserve.heavy.turns import TURNS
from glmserve.heavy.work import HeavyWork
from glmserve.logs import configure_logging
from glmserve.services.access import Access, Sessions
from glmserve.services.comparisons import Comparisons
from glmserve.services.datasets import Datasets
from glmserve.services.drift import Drifts
from glmserve.services.jobs import Jobs
from glmserve.services.models import Models
from glmserve.services.predictions import Predictions
from glmserve.services.provenance import Provenance
from glmserve.settings import Settings
from glmserve.store.store import Store


class Services:
    def __init__(
        self,
        settings: Settings,
        forker: Forker | None = None,
        seat: Seat | None = None,
        *,
        is_prepared: bool = False,
    ) -> None:
        self.settings = settings
        self.access = Access.from_settings(settings)
        self.store = Store(settings, is_prepared=is_prepared)
        self.budget = MemoryBudget(settings, seat)
        self.heavy = HeavyWork(
            self.budget,
            max(2, TURNS // settings.workers),
            forker,
            self.by_name,
            partial(_open_for_heavy_work, settings),
            self.store.files.sweep_scratch,
        )
        self.sessions = Sessions(self.access, self.store.sessions)
        self.datasets = Datasets(self.store, self.heavy, settings)
        self.provenance = Provenance(self.store, self.datasets)
        self.jobs = Jobs(self.store, self.datasets, self.provenance, self.heavy, settings)
        self.models = Models(self.store, self.datasets, self.provenance, settings)
        self.comparisons = Comparisons(self.store, self.datasets, self.models, self.provenance)
        self.names = self.store.names
        self.predictions = Predictions(self.store, settings)
        self.drifts = Drifts(self.store, self.datasets, self.provenance, self.predictions)

    def by_name(self) -> Shared:
        return {"services": self, **vars(self)}


def _open_for_heavy_work(settings: Settings) -> Shared:
    configure_logging(settings.log_level, settings.log_format)
    services = Services(settings.model_copy(update={"api_key_file": None}), is_prepared=True)
    tempfile.tempdir = str(services.store.scratch_dir)  # Where the server sweeps after a kill.
    return services.by_name()
