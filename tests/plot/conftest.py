import matplotlib
import pytest
from matplotlib import pyplot

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def no_figure_left():
    yield
    pyplot.close("all")
