"""Measure glmserve beside its peers, check that the answers agree, and print Markdown."""

import argparse
import sys
import time
from itertools import chain
from pathlib import Path

from benchmarks.options import Options
from benchmarks.peers.environments import PEERS, interpreter, version_of
from benchmarks.results import HEADER, Row, hardware
from benchmarks.sections import (
    cross_validation,
    default_model,
    descent,
    drift,
    fifty_million,
    h2o,
    jobs,
    large_files,
    larger_than_memory,
    memory,
    model_pages,
    python,
    resilience,
    routes,
    scaling,
    serving,
    start,
)

SECTIONS = {
    "cv": cross_validation.headline,
    "jobs": jobs.jobs,
    "elastic-net": cross_validation.elastic_net,
    "categories": cross_validation.categories,
    "untuned": cross_validation.untuned,
    "families": cross_validation.families,
    "classes": cross_validation.many_classes,
    "files": cross_validation.real_files,
    "default-model": default_model.default_model,
    "descent": descent.descent,
    "cores": scaling.cores,
    "growth": scaling.growth,
    "start": start.start,
    "serving": serving.serving,
    "drift": drift.drift,
    "resilience": resilience.resilience,
    "large-files": large_files.large_files,
    "larger-than-memory": larger_than_memory.larger_than_memory,
    "fifty-million": fifty_million.fifty_million,
    "h2o": h2o.h2o,
    "memory": memory.memory,
    "python": python.python,
    "routes": routes.routes,
    "model-pages": model_pages.model_pages,
}
# Each takes minutes, and the first 50 GB of disk.
ONLY_IF_NAMED = ("fifty-million", "h2o")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; default: nearly all"
    )
    add("--case", action="append", default=[], help='words of its name: "lasso 500x10000"')
    add("--peer", action="append", choices=PEERS, help="run only this peer (repeatable)")
    add("--skip-peer", action="append", default=[], choices=PEERS, help="(repeatable)")
    add("--ours", action="store_true", help="run no peer and no reference")
    add(
        "--reference",
        action=argparse.BooleanOptionalAction,
        help="check curves against a tightly converged solver; default: yes, but for --ours",
    )
    add("--profile", type=int, nargs="?", const=25, default=0, metavar="LINES", help="cProfile")
    add("--threads", type=int, default=1, help="for our fits in this process, with --ours")
    add("--time-limit", type=float, default=30, metavar="SECONDS", help="of one peer on one case")
    add("--data", type=Path, default=Path(__file__).parents[2] / "shared/data", help="real files")
    add("--suite", type=Path, help='for default-model: {name: {"target": …}}, beside NAME.csv.gz')
    add("--rows", type=int, help="for larger-than-memory, fifty-million and h2o")
    add("--job-memory", type=int, metavar="BYTES", help="for the first two of those")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section is called {unknown.pop()}; choose from {', '.join(SECTIONS)}")
    if arguments.threads != 1 and not arguments.ours:
        parser.error("--threads needs --ours: the peers run on one core")
    return arguments


def find_peers(wanted: list[str]) -> dict[str, str | None]:
    """Each peer's version; None for one that couldn't be installed."""
    programs = {peer: interpreter(peer) for peer in wanted}
    return {peer: program and version_of(peer, program) for peer, program in programs.items()}


def main() -> int:
    began, arguments = time.perf_counter(), parse_arguments()
    # The Explainable Boosting Machine takes longer than all the rest, so it runs only if named.
    usual = [peer for peer in PEERS if peer not in ("interpret", "h2o")]
    usual += ["h2o"] if "h2o" in arguments.sections else []
    wanted = [] if arguments.ours else arguments.peer or usual
    versions = find_peers([peer for peer in wanted if peer not in arguments.skip_peer])
    options = Options(
        data=arguments.data,
        suite=arguments.suite,
        cases=arguments.case,
        peers=[peer for peer, version in versions.items() if version],
        reference=not arguments.ours if arguments.reference is None else arguments.reference,
        profile=arguments.profile,
        threads=arguments.threads,
        time_limit=arguments.time_limit,
        rows=arguments.rows,
        job_memory=arguments.job_memory,
    )
    print(*hardware(), sep="\n")
    peers = ", ".join(f"{peer} {version or '(absent)'}" for peer, version in versions.items())
    print(f"Peers: {peers or 'none'}.")

    shown: list[Row] = []
    for name in arguments.sections or [name for name in SECTIONS if name not in ONLY_IF_NAMED]:
        rows = SECTIONS[name](options)
        if first := next(rows, None):
            print(f"\n### {SECTIONS[name].__doc__}\n\n{HEADER}")
            for row in chain([first], rows):
                print(row.markdown(), flush=True)
                shown.append(row)

    wrong, missed = sum(row.is_wrong for row in shown), sum(row.misses_target for row in shown)
    minutes = (time.perf_counter() - began) / 60
    print(
        f"\nRows: {len(shown)}, in {minutes:.1f} minutes. Missed targets: {missed}. "
        f"Failures or answers that disagree: {wrong}."
    )
    return 1 if wrong or not shown else 0


if __name__ == "__main__":
    sys.exit(main())
