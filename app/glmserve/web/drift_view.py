"""What a name's page shows of its traffic."""

from glmserve.errors import NotFound
from glmserve.schemas.drift import TrafficDrift
from glmserve.services.bundle import Services


def drift_view(services: Services, name: str) -> TrafficDrift | str:
    """The live version's drift, or why it has none."""
    try:
        return services.drifts.of_name(name)
    except NotFound as error:
        return error.detail
