"""A whole job over HTTP, beside the fastest peer's fit alone."""

import time
from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks import cases
from benchmarks.cases import Case
from benchmarks.options import Options
from benchmarks.results import Row, duration, measured
from benchmarks.sections.cross_validation import compare, peer_runs
from benchmarks.service import Service, glmserve

LARGE_JOBS, SMALL_JOBS = 5, 21


def jobs(options: Options) -> Iterator[Row]:
    """The eight main shapes as jobs of one thread, from submit to succeeded"""
    wanted = [case for case in cases.headline(options.data) if options.wants(case.name)]
    if wanted:
        with glmserve(job_threads=options.threads) as service:
            work = {case.name: partial(_measure, service, case) for case in wanted}
            yield from measured(options, work)


def _measure(service: Service, case: Case, options: Options, row: Row) -> None:
    problem = case.build()
    dataset, spec = service.upload_table(problem.table), problem.spec()
    times, fits = [], []
    for _ in range(LARGE_JOBS if case.is_large else SMALL_JOBS):
        start = time.perf_counter()
        job = service.train(dataset, spec)
        times.append(time.perf_counter() - start)
        fits.append(job["timings"]["fit_s"])
    row.ours, row.at_least = duration(median(times)), 2 if case.is_large else 1
    row.notes.append(f"our median of {len(times)}, with a fit of {duration(median(fits))}")
    if runs := peer_runs(case, problem, options):
        compare(row, median(times), runs)
