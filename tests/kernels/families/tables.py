"""The kernels that encode rows, and count them in each resample."""

from tests.backends.gpu import cases

INSTANCES = {"tally.cu": ["tally_cells<false>", "tally_cells<true>"]}
CHECKS = {"tally.cu": [lambda cupy: cases.check_resamples()]}
