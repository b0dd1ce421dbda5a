import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
ROWS = 6000


def write(path, **columns):
    lines = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("\n".join(",".join(map(str, line)) for line in lines))


def levels(path, column):
    lines = csv.DictReader(path.read_text().splitlines())
    return {line["level"]: line for line in lines if line["column"] == column}


def test_the_recipes_find_what_the_files_were_made_from(run_blocks, live_server, tmp_path):
    random = np.random.default_rng(0)
    body, age = random.choice(["hatch", "sedan", "van"], ROWS), random.integers(18, 80, ROWS)
    years = random.uniform(0.1, 1, ROWS).round(2)
    rate = np.where(body == "van", 2, 1) * np.exp(((age - 45) / 35) ** 2) / 2
    cost = random.gamma(random.poisson(rate * years), 800).round(2)
    write(tmp_path / "policies.csv", body=body, age=age, years=years, cost=cost)
    income, debt = random.lognormal(10.8, 0.4, ROWS).round(-2), random.random(ROWS).round(3)
    housing = random.choice(["owner", "renter"], ROWS, p=[0.4, 0.6])
    odds = 3 * debt - np.log(income / 50_000) + np.log(2) * (housing == "renter") - 4
    defaulted = np.where(odds + random.logistic(size=ROWS) > 0, "yes", "no")
    loans = {"income": income, "debt_ratio": debt, "housing": housing, "defaulted": defaulted}
    write(tmp_path / "loans.csv", **loans)
    centre, arm = random.integers(30, size=1500), random.choice(["drug", "placebo"], 1500)
    age, followed = random.integers(40, 81, 1500), random.integers(300, 1200, 1500)
    log_hazard = (
        np.log(0.6) * (arm == "drug") + 0.04 * (age - 60) + random.normal(0, 0.1, 30)[centre]
    )
    lived = np.ceil(random.exponential(900 * np.exp(-log_hazard)))
    days, status = np.minimum(lived, followed), np.where(lived <= followed, "died", "alive")
    write(tmp_path / "trial.csv", centre=centre, arm=arm, age=age, days=days, status=status)

    outputs = run_blocks(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL), live_server)

    priced, balance, scored, power, applicant, fitted = map(json.loads, outputs[1:7])
    assert priced == scored == fitted == "succeeded"
    assert balance["ratio"] == pytest.approx(1, abs=0.15)
    van = levels(tmp_path / "factors.csv", "body")["van"]
    assert float(van["lower"]) < 2 < float(van["upper"])
    (base,) = levels(tmp_path / "factors.csv", "(base)").values()
    assert float(base["relativity"]) == pytest.approx(400, rel=0.2)
    assert "Relativities of age" in (tmp_path / "premium.html").read_text()

    assert power["gini"] > power["ks"] > 0.25
    renter = levels(tmp_path / "odds.csv", "housing")["renter"]
    assert float(renter["relativity"]) == pytest.approx(2, rel=0.2)
    rising = [float(b["relativity"]) for b in levels(tmp_path / "odds.csv", "debt_ratio").values()]
    assert rising == sorted(rising)
    assert [reason["column"] for reason in applicant["reasons"]] == ["debt_ratio", "housing"]

    drug, end = json.JSONDecoder().raw_decode(outputs[7].strip())
    assert drug["covariance"] == "cluster" and drug["interval"][0] < 0.6 < drug["interval"][1] < 1
    assert drug["proportionality_p_value"] > 0.01 and float(outputs[7].strip()[end:]) > 0.6
    truth = np.exp(-np.outer([1, 0.6], [365, 730]) / 900)
    assert np.array(json.loads(outputs[8])) == pytest.approx(truth, abs=0.04)
