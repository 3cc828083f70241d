"""The view that MLflow's UI opens on, in the form in which the UI saves one."""

import json
from urllib.parse import urlencode

from dwellings.tracking.entries import CURRENT, STUDY, now_ms
from dwellings.tracking.store import Store

VIEW = "current-study"
TAG = f"mlflow.sharedViewState.{VIEW}"
COLUMNS = {
    "attributes": ["Models"],
    "metrics": ["iou", "object_f1", "count_error"],
    "params": ["manual_pct"],
    "tags": [STUDY],
}


def runs_page(store: Store) -> str:
    """The end of its address."""
    query = urlencode({"workflowType": "machine_learning", "viewStateShareKey": VIEW})
    return f"#/experiments/{store.experiment}/runs?{query}"


def save_view(store: Store) -> None:
    """Once, so that what a user makes of it stays."""
    if TAG in store.client.get_experiment(store.experiment).tags:
        return
    by_share: list[dict[str, object]] = [
        {
            "type": "SCATTER",
            "xaxis": {"type": "PARAM", "key": "manual_pct"},
            "yaxis": {"type": "METRIC", "key": metric},
        }
        for metric in ("iou", "object_f1")
    ]
    curves: dict[str, object] = {
        "type": "LINE",
        "metricKey": "validation_loss",
        "xAxisKey": "step",
        "lineSmoothness": 0,
    }
    shared = {"metricSectionId": VIEW, "runsCountToCompare": 100}
    state = {
        "searchFilter": f"tags.{CURRENT} = 'true'",
        "selectedColumns": [
            f"{kind}.`{name}`" for kind, names in COLUMNS.items() for name in names
        ],
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [{"uuid": VIEW, "name": "The study", "display": True}],
        "compareRunCharts": [
            chart | shared | {"uuid": f"{VIEW}-{n}"} for n, chart in enumerate([*by_share, curves])
        ],
    }
    view = {"name": "Current study", "createdAt": now_ms(), "state": json.dumps(state)}
    store.client.set_experiment_tag(store.experiment, TAG, json.dumps(view))
