"""Every service, as routes and pages find them at `app.state.services`."""

from app.services.access import Access
from app.services.datasets import Datasets
from app.services.jobs import Jobs
from app.services.models import Models
from app.services.predictions import Predictions
from app.settings import Settings
from app.store.store import Store


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.access = Access.from_settings(settings)
        self.store = Store(settings)
        self.datasets = Datasets(self.store, settings)
        self.jobs = Jobs(self.store, settings)
        self.models = Models(self.store, self.datasets, settings)
        self.names = self.store.names
        self.predictions = Predictions(self.store, self.models, settings)
