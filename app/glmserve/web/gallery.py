"""Has models' views made and charts drawn, and keeps the latest ones."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from glmserve.errors import NotFound
from glmserve.services.bundle import Services
from glmserve.web.charts.chart import Chart, Charts
from glmserve.web.charts.extract import Extract
from glmserve.web.charts.studio import Studio
from glmserve.web.model_view import ModelView, load_view
from glmserve.wording import quoted

_KEPT_PICTURES = 128
_KEPT_VIEWS = 16

Value = TypeVar("Value")


class _Latest(Generic[Value]):
    """A page asks for all its charts at once, so those that want one value wait for one making."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def get(self, key: Hashable, make: Callable[[], Awaitable[Value]]) -> Value:
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key not in self._values:
                self._values[key] = await make()
            self._values.move_to_end(key)
            if len(self._values) > self._most:
                self._values.popitem(last=False)
            return self._values[key]


class Gallery:
    def __init__(self, services: Services) -> None:
        self.studio = Studio()
        self._services = services
        self._views = _Latest[ModelView](_KEPT_VIEWS)
        self._pictures = _Latest[bytes](_KEPT_PICTURES)

    async def view(self, reference: str) -> ModelView:
        models = self._services.models
        # Looked up every time: the name may have moved, or the model been deleted.
        model_id = (await asyncio.to_thread(models.summary, reference)).id

        async def load() -> ModelView:
            light = await models.is_light(model_id)
            return await self._services.heavy.run(load_view, models, model_id, light=light)

        return await self._views.get(model_id, load)

    async def picture(self, key: Hashable, chart: Chart, models: Sequence[Extract] = ()) -> bytes:
        """`key` tells this picture from every other."""
        given = (*(models if chart.of_models else ()), *chart.arguments)
        return await self._pictures.get(
            key, lambda: self.studio.draw(chart.size, chart.draw, *given)
        )

    async def model_picture(self, view: ModelView, name: str) -> bytes:
        models = [view.training.extract] if view.training else []
        return await self.picture((view.summary.id, name), chart_named(view.charts, name), models)


def chart_named(charts: Charts, name: str) -> Chart:
    if name not in charts:
        known = ", ".join(charts) or "none"
        raise NotFound("plot_not_found", f"There is no plot {quoted(name)}. The plots: {known}.")
    return charts[name]
