"""The kernels that draw resamples and rank them."""

from tests.backends.gpu import cases

INSTANCES = {"resample.cu": ["draw_units"]}
CHECKS = {"resample.cu": [lambda cupy: cases.check_resamples()]}
