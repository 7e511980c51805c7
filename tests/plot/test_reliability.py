import numpy as np
import pytest

import gpueval as ge

Y, P = [0, 0, 1, 1], [0.1, 0.6, 0.7, 0.8]


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_it_draws_the_bins_their_intervals_and_rows_and_the_diagonal():
    result = ge.calibration(Y, P, task="binary", bins=2)
    ax = ge.plot.calibration(result, confidence=0.8)
    curve, diagonal = (line.get_xydata() for line in ax.get_lines())
    np.testing.assert_allclose(curve, [[0.1, 0], [0.7, 2 / 3]])
    assert diagonal.tolist() == [[0, 0], [1, 1]]
    bars = np.array(ax.collections[0].get_segments())[:, :, 1]
    np.testing.assert_array_equal(bars.T, result.interval(0.8))
    assert [bar.get_height() for bar in ax.child_axes[0].patches] == [1, 3]
    assert legend_of(ax) == ["ECE 0.050", "calibrated"]


def test_names_stay_text_and_a_second_call_shares_the_axes():
    ax = ge.plot.calibration(ge.calibration(Y, {"$\\bad{$": P}, task="binary", bins=2))
    ge.plot.calibration(ge.calibration(Y, {"_b": P}, task="binary", bins=2), ax)
    ax.figure.canvas.draw()
    assert legend_of(ax) == ["$\\bad{$: ECE 0.050", "calibrated", "_b: ECE 0.050"]
    assert len(ax.child_axes) == 1


def test_of_many_lines_the_worst_are_named():
    result = ge.calibration(np.zeros((1, 500)), np.arange(500)[None] / 500, task="multilabel")
    ax = ge.plot.calibration(result)
    assert legend_of(ax)[0] == "499: ECE 0.998" and len(ax.get_lines()) == 201


def test_no_rows_leave_the_diagonal():
    ax = ge.plot.calibration(ge.calibration([-1], [0.5], task="binary", ignore_index=-1))
    ax.figure.canvas.draw()
    assert legend_of(ax) == ["ECE nan", "calibrated"]


def test_another_result_is_refused():
    with pytest.raises(TypeError, match=r"gpueval\.calibration"):
        ge.plot.calibration(ge.sweep(Y, P, task="binary"))
