"""A model and its scores, put briefly for a person."""

from glmserve.baselines import best_constant_scores
from glmserve.cli.promotion import mention_promotion
from glmserve.cli.terminal import Json, cell, print_json, print_table, say, warn
from glmserve.client import Client, Model
from glmserve.wording import counted

LINES_SHOWN, PAIRS_SHOWN = 10, 5
_ROWS_SCORED = {
    "test": "test rows",
    "out_of_fold": "training rows, each predicted by the fold that left it out",
    "train": "training rows",
    "dataset": "rows",
}


def print_model(client: Client, stored: Model, as_json: bool) -> None:
    model = stored.document
    if as_json:
        print_json(model)
        return
    say(f"Model {model['id']}" + (f" ({versioned_name(model)})" if model["name"] else ""))
    if "spec" not in model:
        say(f"Imported. It predicts {model['target']} ({model['family']}).")
        return
    _print_fit(model)
    say()
    print_scores(stored.report())
    _print_columns(model)
    warn(model["warnings"])
    if model["name"]:
        mention_promotion(client, model["name"], model["version"])


def versioned_name(model: Json) -> str | None:
    return f"{model['name']}@{model['version']}" if model["name"] else None


def worth_showing(scores: Json) -> Json:
    return {
        name: score
        for name, score in scores.items()
        if score is not None and not (name == "deviance" and score == scores["mse"])
    }


def print_scores(report: Json) -> None:
    say(f"Scores on {report['rows']:,} {_ROWS_SCORED[report['source']]}:")
    baseline, positive = report["baseline"], report["positive_class"]
    if matrix := report["confusion_matrix"]:
        baseline = baseline | best_constant_scores(matrix["labels"], matrix["counts"], positive)
    rows = [
        [name, score, baseline[name], _span(report["intervals"].get(name))]
        for name, score in worth_showing(report["metrics"]).items()
    ]
    print_table(["", "model", "baseline", "95% interval"], rows)
    if report["metrics"].get("pseudo_r2") is not None and (balance := report.get("balance")):
        say(f"The Gini is {cell(balance['gini'])}.")
    elif (error := (report["residuals"] or {}).get("median_size")) is not None:
        say(f"The median error is {cell(error)}.")
    for reason in dict.fromkeys(report.get("intervals_withheld", {}).values()):
        say(f"Some scores have no interval. {reason}")


def print_details(report: Json) -> None:
    if balance := report.get("balance"):
        say()
        powers = {"Gini": balance["gini"], "KS": balance["ks"]}
        known = ", ".join(f"{name} {cell(own)}" for name, own in powers.items() if own is not None)
        say(f"By decile of the prediction{f' ({known})' if known else ''}:")
        fields = ["label", "exposure", "actual", "predicted", "ratio"]
        bands = [*balance["deciles"], balance["total"]]
        print_table(["", *fields[1:]], [[band[field] for field in fields] for band in bands])
    if matrix := report["confusion_matrix"]:
        say()
        if report["threshold"] is not None:
            cut = cell(report["threshold"])
            say(f"A row is {report['positive_class']} from a probability of {cut}.")
        labels = [str(label) for label in matrix["labels"]]
        rows = [[label, *counts] for label, counts in zip(labels, matrix["counts"], strict=True)]
        print_table(["actual \\ predicted", *labels], rows)
    if coverage := report["interval_coverage"]:
        say()
        say(f"{coverage['level']:.0%} intervals hold {coverage['coverage']:.1%} of these rows.")
    warn(report["warnings"])


def _print_fit(model: Json) -> None:
    spec, rows = model["spec"], model["rows"]
    outcome = spec["target"]
    if model["positive_class"] is not None:
        outcome += f" = {model['positive_class']}"
    elif totals := model.get("total_column"):
        outcome += f" as a share of {totals}"
    dropped = f" ({rows['dropped']:,} dropped)" if rows["dropped"] else ""
    say(f"Predicts {outcome} ({model['family']}), from {rows['train']:,} training rows{dropped}.")
    if rows.get("refit"):
        say(f"After it was scored, it was fitted again on all {rows['refit']:,} rows.")
    if (terms := model.get("terms")) is not None:
        link, strength = model["link"], cell(model["lambda"])
        say(f"Curves and pairs: {counted(len(terms), 'term')}, {link} link, lambda {strength}.")
    elif spec["penalty"]["kind"] != "none":
        mix = f"lambda {cell(model['lambda'])}, l1_ratio {cell(model['l1_ratio'])}"
        say(f"Penalty: {spec['penalty']['kind'].replace('_', ' ')}, {mix}.")


def _print_columns(model: Json) -> None:
    if drivers := [entry for entry in model["importance"] if entry["spread"] > 0]:
        say()
        # A category, or a column under several classes, has no single coefficient.
        weights = {} if isinstance(model["intercept"], dict) else model["coefficients"]
        rows = [[d["name"], d["spread"], weights.get(d["name"])] for d in drivers[:LINES_SHOWN]]
        header = ["strongest columns", "spread of effect", "coefficient"]
        width = 3 if any(row[2] is not None for row in rows) else 2
        print_table(header[:width], [row[:width] for row in rows])
        say_how_many_more(drivers)
    if pairs := [term for term in model.get("terms") or () if _is_pair(term)]:
        say()
        rows = [[term["name"], term["spread"]] for term in pairs[:PAIRS_SHOWN]]
        print_table(["strongest pairs", "spread of effect"], rows)
        say_how_many_more(pairs, PAIRS_SHOWN)
    if excluded := model["excluded"]:
        say()
        rows = [[entry["name"], entry["reason"]] for entry in excluded[:LINES_SHOWN]]
        print_table(["left out", "why"], rows)
        say_how_many_more(excluded)


def _is_pair(term: Json) -> bool:
    """It may be of two parts of one date, whose own name may hold a star."""
    return len(term["columns"]) > 1 or "*" in term["name"].removeprefix(term["columns"][0])


def say_how_many_more(entries: list[Json], shown: int = LINES_SHOWN) -> None:
    if len(entries) > shown:
        say(f"and {len(entries) - shown:,} more")


def _span(interval: Json) -> str | None:
    return f"{cell(interval['lower'])} to {cell(interval['upper'])}" if interval else None
