"""The drift of recent traffic as Prometheus gauges, with a bounded number of series."""

from prometheus_client.metrics_core import GaugeMetricFamily

from glmserve.services.drift import Drifts

MOST_NAMES, MOST_COLUMNS = 100, 10
_LONGEST_LABEL = 200


def drift_metrics(drifts: Drifts) -> list[GaugeMetricFamily]:
    def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        text = f"{meaning}, for the live version since yesterday began."
        return GaugeMetricFamily(f"glmserve_drift_{name}", text, labels=["name", *labels])

    rows = gauge("rows", "Predicted rows")
    columns = gauge("columns", "How many columns have drifted")
    moved = gauge("prediction", "Whether the predictions have drifted")
    prediction_psi = gauge("prediction_psi", "The stability index of the predictions")
    column_psi = gauge("column_psi", "The stability index of the least stable columns", "column")
    for name, count, names, verdicts in drifts.recent(MOST_NAMES):
        rows.add_metric([name], count)
        columns.add_metric([name], verdicts.drifted[:-1].sum())
        moved.add_metric([name], float(verdicts.drifted[-1]))
        prediction_psi.add_metric([name], verdicts.psi[-1])
        worst = sorted(zip(verdicts.drifted, verdicts.psi, names, strict=False))[-MOST_COLUMNS:]
        # Two names that are cut to one label must not give one series twice.
        for label, psi in {column[:_LONGEST_LABEL]: psi for _, psi, column in worst}.items():
            column_psi.add_metric([name, label], psi)
    return [rows, columns, moved, prediction_psi, column_psi]
