import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def sales(tmp_path):
    """Writes a file whose stores are told apart by their numbers, and whose dates are day first."""

    def write(seed, slope=1.0, last_day=28):
        random, count = np.random.default_rng(seed), 400
        store, size = random.integers(1, 9, count), random.uniform(0, 10, count).round(2)
        days = [f"{day:02}/{seed + 1:02}/2024" for day in random.integers(1, last_day, count)]
        sold = 20 * np.sin(5 * store) + slope * size + random.normal(0, 1, count)
        frame = pd.DataFrame({"day": days, "store": store, "size": size, "sold": sold.round(2)})
        frame.to_csv(path := tmp_path / f"sales-{seed}.csv", index=False)
        return path

    return write


@pytest.fixture
def start(cli, sales):
    flags = ["--penalty", "ridge", "--column-type", "store:category", "--features.exclude", "day"]
    return lambda name: cli.json("train", sales(0), "--target", "sold", "--name", name, *flags)


def test_retraining_reads_the_file_as_before_and_offers_a_better_version(cli, start, sales):
    start("cli-better")
    result = cli.run("retrain", "cli-better", sales(1, slope=3, last_day=12))
    assert result.exit_code == 0 and "is better" in result.stderr
    assert cli.json("report", "cli-better@2")["metrics"]["r2"] > 0.99
    offered = result.stderr.splitlines()[-1].partition("glmserve ")[2].split()
    assert offered[-2:] == ["--expected-live-version", "1"]
    assert cli.json(*offered)["live_version"] == 2
    assert cli.run(*offered).exit_code == 2
    assert cli.run("models", "rollback", "cli-better", "--version", 2).exit_code == 2
    assert cli.json("models", "rollback", "cli-better", "--version", 1)["live_version"] == 1


def test_a_worse_version_is_not_offered(cli, start, sales):
    start("cli-worse")
    flags = ["--target", "sold", "--name", "cli-worse", "--features.include", "size"]
    trained = cli.run("train", sales(1), *flags)
    compared = cli.run("compare", "cli-worse", sales(2, last_day=12))
    assert "is worse" in trained.stderr and "is worse" in compared.stdout
    assert "promote" not in trained.output + compared.output
    found = cli.json("compare", "cli-worse@2", sales(3))
    assert (found["verdict"], found["rows"]) == ("worse", 400)


def test_a_version_with_another_target_is_not_offered_and_needs_force(cli, start, sales):
    start("cli-other")
    trained = cli.run("train", sales(1), "--target", "size", "--name", "cli-other")
    assert "break its clients" in trained.stderr and "promote" not in trained.output
    refused = cli.run("models", "promote", "cli-other", 2)
    assert refused.exit_code == 2 and "--force" in refused.stderr
    assert cli.json("models", "promote", "cli-other", 2, "--force")["live_version"] == 2


def test_a_version_that_cannot_be_compared_is_not_offered(cli, start):
    start("cli-unknown")
    cli.text("datasets", "delete", start("cli-unknown")["spec"]["dataset"])
    shown = cli.run("models", "show", "cli-unknown@2")
    assert "glmserve compare cli-unknown@2 FILE" in shown.stderr and "promote" not in shown.output


def test_a_names_only_version_is_deleted_by_force(cli, start):
    start("cli-last")
    assert "--force" in cli.run("models", "delete", "cli-last").stderr
    cli.text("models", "delete", "cli-last", "--force")
    assert cli.run("models", "show", "cli-last").exit_code == 3


def test_drift_of_a_file_and_of_traffic(cli, start, sales):
    model = start("cli-drift")
    rows = pd.read_csv(sales(1, last_day=12)).drop(columns="sold")
    later = rows.assign(size=rows["size"] / 12).to_csv(index=False)
    assert cli.json("drift", "cli-drift")["rows"] == 0 and cli.text("drift", "cli-drift")
    cli.text("predict", "cli-drift", "-", input=later)
    for arguments in (["cli-drift"], [model["id"], "-"]):
        lines = cli.text("drift", *arguments, input=later).splitlines()
        assert (
            next(line.split()[0] for line in lines if line.rstrip().endswith("  drifted")) == "size"
        )
    assert cli.json("drift", "cli-drift@1", "--until", "2020-01-01")["rows"] == 0
