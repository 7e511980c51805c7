"""Results as strict JSON."""

import json
import math
from typing import Any

import numpy as np

from gpueval.results.comparison import Comparison
from gpueval.results.report import Report


def as_json(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2, allow_nan=False)


def report_rows(report: Report, rows: int) -> list[dict[str, Any]]:
    """An entry for each model, slice, metric and class. Without slices, each is of `rows` rows."""
    slices, entries = report.slices, []
    sizes = None if slices is None else report._naming.sizes()["rows"]
    for metric, interval in report.items():
        fields = {name: getattr(interval, name) for name in ("estimate", "low", "high")}
        lead = 1 if slices is None else 2
        axes = report._naming_of(metric).value_axes(interval.estimate.shape)
        for index in np.ndindex(interval.estimate.shape):
            names = [axis[0][1][place] for axis, place in zip(axes, index[lead:], strict=True)]
            entries.append(
                {
                    "model": (report.models or [])[index[0]],
                    "slice": None if slices is None else slices[index[1]],
                    "metric": metric,
                    "class": names[0] if len(names) == 1 else names or None,
                    "n": rows if sizes is None else int(sizes[index[:2]]),
                    **_at(fields, index),
                }
            )
    return entries


def comparison_document(result: Comparison, paths: list[str]) -> dict[str, Any]:
    names, interval = result.models or [], result.interval
    of_models = {
        field: getattr(interval, field)
        for field in ("estimate", "low", "high", "std_error", "n_undefined")
    }
    of_models |= {"p_best": result.p_best, "tied_with_best": result.tied_with_best}
    standing = result.standing
    of_models |= {"p_corrected": standing.p_value, "difference_low": standing.low}
    of_models |= {"difference_high": standing.high}
    of_pairs = {
        field: getattr(result, field)
        for field in ("difference", "low", "high", "statistic", "p_value", "p_adjusted")
    }
    verdicts, bound = result.verdicts, np.array([result.best_lower_bound])
    return {
        "metric": result.metric,
        "higher_is_better": result.higher_is_better,
        "test": result.test,
        "method": interval.method,
        "correction": result.correction,
        "reference": result.reference,
        "confidence": interval.confidence,
        "backend": result.backend,
        **_at({"best_lower_bound": bound}, 0),
        "models": [
            {"name": names[i], "file": paths[i], **_at(of_models, i), "verdict": verdicts[i]}
            for i in result.ranking
        ],
        "pairs": [
            {"first": names[i], "second": names[j], **_at(of_pairs, (i, j))}
            for i, j in result._pairs().T
        ],
        "notes": result.notes,
    }


def _at(fields: dict[str, Any], index: Any) -> dict[str, Any]:
    """Each field's value at an index, with None for what JSON has no number for."""
    values = {
        name: None if array is None else array[index].item() for name, array in fields.items()
    }
    return {name: v if v is not None and math.isfinite(v) else None for name, v in values.items()}
