"""Meters made from the seeded problems."""

import numpy as np

import gpueval as ge


def feed(meter, problem, rows):
    batch = problem.take(np.asarray(rows, int))
    meter.update(batch.y_true, batch.y_pred, batch.weights)
    return meter


def meter_of(problem, *batches, **options):
    meter = ge.Meter(**problem.options | options)
    for rows in batches:
        feed(meter, problem, rows)
    return meter


def assert_matches_evaluate(report, problem):
    """The same bits, or under float weights the stated 1e-12."""
    floats = problem.weights is not None and problem.weights.dtype.kind == "f"
    expected = problem.evaluate()
    assert list(report) == list(expected)
    assert report.models == expected.models
    for name, value in expected.items():
        if floats:
            np.testing.assert_allclose(report[name], value, 1e-12, 1e-15, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(report[name], value, name, strict=True)


def feed_with_ids(meter, problem, rows, ids):
    batch = problem.take(np.asarray(rows, int))
    meter.update(batch.y_true, batch.y_pred, batch.weights, by=ids[rows])
    return meter
