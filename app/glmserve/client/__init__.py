"""The client of the HTTP API. Anything slow to import is imported where it is used."""

from glmserve.client.client import Client
from glmserve.client.connection import Document
from glmserve.client.datasets import Dataset
from glmserve.client.models import Endpoint, Model
from glmserve.client.sources import Stream

__all__ = ["Client", "Dataset", "Document", "Endpoint", "Model", "Stream"]
