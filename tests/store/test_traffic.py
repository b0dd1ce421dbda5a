from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np

from glmserve.services.backup import back_up
from glmserve.settings import Settings
from glmserve.store.store import Store
from glmserve.store.traffic import ModelDay
from tests.store.samples import predictor

MONDAY, TUESDAY = date(2026, 3, 2), date(2026, 3, 3)
TOTALS = np.array([2, 1, 0.25])


def stored(store, model):
    days = store.traffic.by_day(model, date.min, date.max)
    return {day: totals.tolist() for day, totals in days.items()}


def test_processes_that_add_at_once_lose_nothing(settings, store):
    models = [store.models.add_imported(predictor(), "rent").id for _ in range(2)]

    def add_often(order):
        with Store(settings, is_prepared=True) as own:
            for _ in range(10):
                own.traffic.add({ModelDay(model, MONDAY): TOTALS for model in models[::order]})

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_often, [1, -1, 1, -1]))
    assert [stored(store, model) for model in models] == [{MONDAY: [80, 40, 10]}] * 2
    assert store.traffic.rows_by_version("rent", MONDAY, MONDAY) == {2: 80, 1: 80}
    assert store.traffic.busiest_live(MONDAY, 5) == {"rent": models[0]}


def test_counts_are_backed_up_and_end_with_their_days_or_their_model(settings, store, tmp_path):
    live, other = (store.models.add_imported(predictor(), "rent").id for _ in range(2))
    news = {ModelDay(model, day): TOTALS for model in (live, other) for day in (MONDAY, TUESDAY)}
    store.traffic.add(news)
    store.models.delete(other)
    store.traffic.add(news)
    store.traffic.forget_before(TUESDAY)
    back_up(settings, tmp_path / "backup")
    with Store(Settings(data_dir=tmp_path / "backup")) as copy:
        for own in (store, copy):
            assert (stored(own, live), stored(own, other)) == ({TUESDAY: [4, 2, 0.5]}, {})
