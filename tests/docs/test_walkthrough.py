import json
import re
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

PROJECT = Path(__file__).parents[2]
PAGE = (PROJECT / "docs/walkthrough.md").read_text()
STEPS = re.findall(r"```sh\n(.*?)```\n(?:\n```json\n(.*?)```)?", PAGE, re.DOTALL)
COMMANDS = [commands for commands, _ in STEPS]
FIRST_PIMA_STEP = next(step for step, commands in enumerate(COMMANDS) if "pima.csv" in commands)
PIMA_COLUMNS = {
    "Pregnancies": 4,
    "Glucose": 120,
    "BloodPressure": 70,
    "SkinThickness": 20,
    "Insulin": 80,
    "BMI": 32,
    "DiabetesPedigreeFunction": 0.5,
    "Age": 33,
}


def documents(text):
    decoder = json.JSONDecoder(parse_float=Decimal)
    while text := text.strip():
        document, end = decoder.raw_decode(text)
        yield document
        text = text[end:]


def rounded_like(got, shown):
    """The answer, with each number cut to the digits that the page shows."""
    if isinstance(got, dict) and isinstance(shown, dict):
        return {key: rounded_like(value, shown.get(key)) for key, value in got.items()}
    if isinstance(got, list) and isinstance(shown, list) and len(got) == len(shown):
        return [rounded_like(*pair) for pair in zip(got, shown, strict=True)]
    if isinstance(got, Decimal) and isinstance(shown, Decimal | int):
        return got.quantize(Decimal(shown))
    return got


def assert_as_shown(outputs, steps):
    for output, (commands, answer) in zip(outputs, steps, strict=True):
        shown = list(documents(answer))
        assert rounded_like(list(documents(output)), shown) == shown, commands


def test_the_page_holds_with_a_generated_pima(run_blocks, live_server, tmp_path):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(765, len(PIMA_COLUMNS)))
    outcome = 2 * scores[:, 1] + scores[:, 5] + rng.logistic(size=765) > 1
    rows = np.column_stack([(1 + scores / 4) * list(PIMA_COLUMNS.values()), outcome])
    header = ",".join([*PIMA_COLUMNS, "Outcome"])
    np.savetxt(tmp_path / "pima.csv", rows, fmt="%.5g", delimiter=",", header=header, comments="")

    outputs = run_blocks(COMMANDS, live_server)

    assert_as_shown(outputs[:FIRST_PIMA_STEP], STEPS[:FIRST_PIMA_STEP])
    _, report, _, lambdas, patient = documents("".join(outputs[FIRST_PIMA_STEP:]))
    assert [sum(row) for row in report["counts"]] == list(np.bincount(outcome[612:]))
    assert report["roc_auc"] > 0.8
    assert lambdas["lambda_1se"] >= lambdas["best_lambda"] > 0
    assert patient["predictions"] == [1]


@pytest.mark.shared
def test_the_page_holds_with_the_real_pima(run_blocks, start_server, tmp_path):
    shutil.copy(PROJECT.parent / "shared/data/pima.csv", tmp_path)
    assert_as_shown(run_blocks(COMMANDS, start_server()), STEPS)
