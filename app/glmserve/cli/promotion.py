"""Whether to offer a version for promotion."""

from glmserve.cli.terminal import Json, remark, warn
from glmserve.client import Client
from glmserve.errors import GlmserveError


def mention_promotion(client: Client, name: str, version: int) -> None:
    live = client.versions(name)["live_version"]
    if live == version:
        return
    try:
        comparison = client.compare(name, version)
    except GlmserveError as error:  # The model is there, so the command has not failed.
        remark(f"{name} serves version {live}, and the two could not be compared: {error.detail}")
        return
    remark(comparison["detail"])
    warn(comparison["warnings"])
    advise(comparison)


def advise(comparison: Json) -> None:
    name, version, live = (comparison[key] for key in ("name", "version", "live_version"))
    if version == live:
        return
    if changes := comparison["breaking_changes"]:
        advice = f"Version {version} would break its clients: it {'; it '.join(changes)}."
    elif comparison["verdict"] == "worse":
        advice = "Keep it."
    elif comparison["verdict"] == "not_comparable":
        advice = f"To compare the two on other rows: glmserve compare {name}@{version} FILE"
    else:
        command = f"glmserve models promote {name} {version} --expected-live-version {live}"
        advice = f"To serve version {version}: {command}"
    remark(f"{name} serves version {live}. {advice}")
