"""The entries of the current format, which docs/file-format.md explains.

Any change here needs a new version and a step in `migrations`.
"""

from fastelm._model.files.schema import Entry, Maybe, Schema
from fastelm._runtime.checks import check_choice

MODEL, STREAM = "fastelm model", "fastelm stream"

_FLAG, _COUNT, _NUMBER, _TEXT = Entry("b"), Entry("iu"), Entry("iuf"), Entry("U")
_VECTOR, _MATRIX, _INDICES = Entry("iuf", (1,)), Entry("iuf", (2,)), Entry("iu", (1,))
_NAMES, _BYTES = Entry("U", (1,)), Entry("u", (1,))
_LABELS = Entry("biufUSO", (1,))  # objects are for pickles; no file holds them

_LAYER: Schema = {
    "weights": _MATRIX,
    "bias": _VECTOR,
    "activation": _TEXT,
    "center": _VECTOR,
    "scale": _VECTOR,
    "feature_names": Maybe(_NAMES),
    "encoder": Maybe({"description": _BYTES, "tables": _MATRIX}),
    "n_direct": Maybe(_COUNT),
    "follows_trend": Maybe(_FLAG),
}

_GRIDS: Schema = {
    "pairs": Entry("iu", (2,)),
    "factors": _VECTOR,
    "columns": Entry("iu", (2,)),
    "thresholds": _MATRIX,
    "starts": _INDICES,
    "values": _MATRIX,
    "smooth_shares": Maybe(_VECTOR),
    "widths": Maybe(_VECTOR),
}

_SPREAD: Schema = {
    "columns": _INDICES,
    "least": _VECTOR,
    "powers": _VECTOR,
    "sizes": Maybe(_GRIDS),
    "tails": Maybe(_GRIDS),
    "exposures": Maybe(_VECTOR),
    "lasting": Maybe(_MATRIX),
}
_SUPPORT: Schema = {
    "columns": _INDICES,
    "center": _VECTOR,
    "gains": _VECTOR,
    "anchors": _MATRIX,
    "reach": _NUMBER,
    "units": _VECTOR,
}
_REPORT: Schema = {
    "stop_reason": _TEXT,
    "objective": _NUMBER,
    "history": _VECTOR,
    "columns": Maybe(_NAMES),
    "column_names": Maybe(_NAMES),
    "importances": Maybe(_VECTOR),
    "metric_names": Maybe(_NAMES),
    "metrics": Maybe(_MATRIX),
}
_RIDGE_REPORT: Schema = {
    "nodes": _TEXT,
    "feature_relevance": Maybe(_VECTOR),
    "ridge": Entry("iuf", (0, 1)),
    "estimated_error": Maybe(_NUMBER),
    "block_error": Maybe(_NUMBER),
    "method": _TEXT,
    "ridges": Maybe(_VECTOR),
    "ridge_criterion": Maybe(_VECTOR),
    "smooth_gain": Maybe(_NUMBER),
    "grid_gain": Maybe(_NUMBER),
    "held_out_losses": Maybe(_VECTOR),
    "precision": _TEXT,
}
_REPORTS: dict[str, Schema] = {
    "least_squares": {**_RIDGE_REPORT, "rank": Maybe(_COUNT), "rounding_ridge": Maybe(_NUMBER)},
    "glm": {**_RIDGE_REPORT, "family": _TEXT, "power": Maybe(_NUMBER)},
    "incremental": {
        "rank": _COUNT,
        "ridge": _NUMBER,
        "training_rmse": _VECTOR,
        "validation": Maybe(_TEXT),
        "validation_rmse": Maybe(_VECTOR),
    },
    "quantile": {
        "quantile": _NUMBER,
        **_RIDGE_REPORT,
        "duality_gap": Maybe(_NUMBER),
        "rank": Maybe(_COUNT),
    },
    "genetic": {"initial_objective": _NUMBER, "chromosomes": Entry("u", (2,))},
    "back_allocation": {
        "alpha": _VECTOR,
        "margin": _NUMBER,
        "coding": _TEXT,
        "class_order": Maybe(_LABELS),
        "removed_nodes": _INDICES,
        "ridge": _NUMBER,
    },
    "refine": {"decay": _NUMBER, "method": _TEXT},
    "prune": {"ridge": _NUMBER, "ranking": _INDICES, "validation_rmse": _VECTOR},
}


def model_schema(solver: object, task: object) -> Schema:
    solver = check_choice("its solver", str(solver), _REPORTS)
    task = check_choice("its task", str(task), ("regression", "classification", "multilabel"))
    return {
        "solver": _TEXT,
        "task": _TEXT,
        "output_weights": Entry("iuf", (1, 2)),
        "intercept": Entry("iuf", (0, 1)),
        **({"classes": _LABELS} if task == "classification" else {}),
        "sharpness": Entry("iuf", (0, 1)),
        "dtype": _TEXT,
        "feature_range": Maybe(_MATRIX),
        "target_range": Maybe(_MATRIX),
        "n_range_rows": Maybe(_COUNT),
        "is_clipped": Maybe(_FLAG),
        "link": Maybe(_TEXT),
        "intervals": Maybe(
            {
                "columns": _INDICES,
                "ends": _MATRIX,
                "weights": _MATRIX,
                "quantiles": _MATRIX,
                "floored_from": Maybe(_VECTOR),
                "zero_below": Maybe(_VECTOR),
                "n_rows": _NUMBER,
                "spread": Maybe(_SPREAD),
                "support": Maybe(_SUPPORT),
                "limits": Maybe(_MATRIX),
                "surprises": Maybe(_MATRIX),
            }
        ),
        "hidden": _LAYER,
        "grids": Maybe(_GRIDS),
        "watched_range": Maybe(_MATRIX),
        "baseline": Maybe(_MATRIX),
        "takes_offset": Maybe(_FLAG),
        "mean_outputs": Maybe(_VECTOR),
        "set_masses": Maybe(_VECTOR),
        "report": {**_REPORT, **_REPORTS[solver]},
    }


_SETTINGS: Schema = {
    "ridge": Entry("iufU"),
    "precision": _TEXT,
    "n_hidden": Maybe(_COUNT),
    "task": _TEXT,
    "classes": Maybe(_LABELS),
    "intercept": _FLAG,
    "forgetting": _NUMBER,
    "warmup_rows": _COUNT,
    "encode": Maybe(_FLAG),
    "categorical": Maybe(_TEXT),
}
_ROWS: Schema = {"X": _MATRIX, "y": Entry("biufUS", (1, 2)), "weights": _VECTOR}
_SUMMARY: Schema = {"n_rows": _COUNT, "weight": _NUMBER, "mean": _VECTOR, "spread": _MATRIX}
_ONCE_SEEN: Schema = {
    "feature_names": Maybe(_NAMES),
    "flat": _FLAG,
    "categorical": _FLAG,
    "pending": _ROWS,
    "forms": Maybe(_BYTES),
}
_ONCE_SUMMARISED: Schema = {
    "range": Maybe({"low": _VECTOR, "high": _VECTOR, "strays": _VECTOR}),
    "layer": _LAYER,
    "sample": {**_ROWS, "keys": _VECTOR},
    "classes": Maybe(_LABELS),
    "unit": _VECTOR,
    "least": _NUMBER,
    "measured_at": _COUNT,
    "gram": Maybe(_SUMMARY),
    "factor": Maybe(_SUMMARY),
}


def stream_schema(given: bool, n_seen: int, n_pending: int) -> Schema:
    nodes: Schema = {
        "scheme": _TEXT,
        "activation": _TEXT,
        "standardize": _FLAG,
        "scale": Maybe(_NUMBER),
        "direct": Maybe(_FLAG),
    }
    return {
        "settings": _SETTINGS,
        **({"given": _LAYER} if given else {"drawn": nodes}),
        "seed": _COUNT,
        "keeps_row_numbers": Maybe(_FLAG),
        "n_seen": _COUNT,
        **(_ONCE_SEEN if n_seen else {}),
        **(_ONCE_SUMMARISED if n_seen > n_pending else {}),
    }
