"""Ten folds and the final fit over 100 lambdas, on one core, beside the fastest peer."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks import cases, ours
from benchmarks.cases import Case
from benchmarks.options import Options
from benchmarks.peers.cross_validation import (
    PeerRun,
    handed_over,
    run_peer,
)
from benchmarks.problems import REAL_FILES, Problem, read_real_file
from benchmarks.reference import POSITIONS, reference_curve
from benchmarks.results import Row, duration, measured
from glmserve.arrays import Floats

REFERENCE_LIMIT = 1e-4
SHORTEST_WAIT = 1.5
LASSO_CV_CASE = "lasso 200,000 × 100"

_raced: dict[str, list[PeerRun]] = {}


def headline(options: Options) -> Iterator[Row]:
    """The eight main shapes"""
    all_cases = cases.headline(options.data)
    rows = []
    for row in _rows(all_cases, options):
        rows.append(row)
        yield row
    ratios = [row.ratio for row in rows if row.ratio]
    if len(ratios) == len(all_cases):
        is_lower_bound = any(row.is_lower_bound for row in rows)
        mean = geometric_mean(ratios)
        yield Row("geometric mean", ratio=mean, at_least=14, is_lower_bound=is_lower_bound)


def elastic_net(options: Options) -> Iterator[Row]:
    """Elastic net, with an l1_ratio of 0.5"""
    return _rows(cases.elastic_net(options.data), options)


def categories(options: Options) -> Iterator[Row]:
    """Categories, which the peers get as a sparse matrix"""
    return _rows(cases.many_levels(options.data), options)


def untuned(options: Options) -> Iterator[Row]:
    """Other sizes and awkward data"""
    return _rows(cases.untuned(options.data), options)


def families(options: Options) -> Iterator[Row]:
    """Poisson, multinomial and Cox"""
    return _rows(cases.families(options.data), options)


def many_classes(options: Options) -> Iterator[Row]:
    """Many classes, on real files"""
    return _rows(cases.many_classes(options.data), options)


def real_files(options: Options) -> Iterator[Row]:
    """Real files: our elastic net, which searches l1_ratio too, beside one lasso in glmnet"""

    def measure(name: str, options: Options, row: Row) -> None:
        table, target = read_real_file(options.data, name)
        problem = Problem(table, REAL_FILES[name][1], target=target)
        fit = ours.fit(problem.table, problem.elastic_net_spec(), options)
        row.ours = duration(fit.seconds)
        fit.check_optimality(row)
        if "glmnet" in options.peers:
            with handed_over(problem) as folder:
                compare(row, fit.seconds, [run_peer("glmnet", problem, folder, options.time_limit)])

    return measured(options, {name: partial(measure, name) for name in REAL_FILES})


def compare(row: Row, seconds: float, runs: Sequence[PeerRun]) -> None:
    """Show the peers, fastest first, and our ratio to the fastest."""
    ranked = sorted(runs, key=lambda run: (run.seconds, run.curve is None))
    row.theirs = ", ".join(
        f"{run.peer} {'more than ' if run.curve is None else ''}{duration(run.seconds)}"
        for run in ranked
    )
    row.ratio, row.is_lower_bound = ranked[0].seconds / seconds, ranked[0].curve is None


def _rows(all_cases: list[Case], options: Options) -> Iterator[Row]:
    return measured(options, {case.name: partial(_measure, case) for case in all_cases})


def _measure(case: Case, options: Options, row: Row) -> None:
    problem = case.build()
    fit = ours.fit(problem.table, problem.spec(), options)
    row.ours, row.at_least = duration(fit.seconds), case.target
    fit.check_optimality(row)
    assert fit.model.cv
    curve = np.array(fit.model.cv.mean, float)
    if runs := peer_runs(case, problem, options):
        compare(row, fit.seconds, runs)
        _check_peers(row, curve, runs, case.peer_limit)
        if case.name == LASSO_CV_CASE and runs[0].peer == "scikit-learn":
            row.notes.append(f"{runs[0].seconds / fit.seconds:.0f} times LassoCV (target 10)")
    if options.reference and case.has_reference and problem.family != "cox":
        gaps = np.abs(curve[POSITIONS] / reference_curve(problem) - 1)
        row.check("reference", gaps.max(), REFERENCE_LIMIT)


def peer_runs(case: Case, problem: Problem, options: Options) -> list[PeerRun]:
    """A case is raced once, however many sections show it."""
    peers = [peer for peer in case.peers if peer in options.peers]
    if peers and case.name not in _raced:
        with handed_over(problem) as folder:
            _raced[case.name] = _race(peers, problem, folder, options.time_limit)
    return _raced.get(case.name, [])


def _race(peers: list[str], problem: Problem, folder: Path, time_limit: float) -> list[PeerRun]:
    """Only the fastest peer counts, so each is stopped once it is slower than an earlier one."""
    runs = []
    for peer in peers:
        runs.append(run_peer(peer, problem, folder, time_limit))
        time_limit = min(time_limit, max(runs[-1].seconds, SHORTEST_WAIT))
    return runs


def _check_peers(row: Row, curve: Floats, runs: list[PeerRun], limit: float) -> None:
    """Down to our best lambda; below it, the peers' loose tolerances and clipping show."""
    upper = slice(int(np.argmin(curve)) + 1)
    curves = [run.curve[upper] for run in runs if run.curve is not None]
    if curves:
        row.check("peers", np.nanmax(np.abs(np.array(curves) / curve[upper] - 1)), limit)
