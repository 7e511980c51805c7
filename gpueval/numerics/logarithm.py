"""A logarithm with the same bits everywhere, which NumPy's and CUDA's own do not have.

It uses only operations that IEEE 754 rounds exactly. kernels/amounts.cuh takes the same steps, with
the same table. The result is within 2e-15 of the true one, relatively.
"""

from functools import cache

import numpy as np

from gpueval.numerics.amounts import Room

LEAST_PROBABILITY = 2.0**-52
_ONE = 1023 << 52  # the bits of 1.0
_SPARE_BITS = 42  # a table has every float with 10 bits after its leading one, and none of these
_LN_2 = 0.6931471805599453


@cache
def log_table() -> np.ndarray:
    """-ln of those floats, from 1 down to `LEAST_PROBABILITY`."""
    floats = (_ONE - (np.arange(52 * 1024 + 1, dtype=np.int64) << _SPARE_BITS)).view(np.float64)
    exponent = np.frexp(floats * 1.4142135623730951)[1] - 1
    mantissa = np.ldexp(floats, -exponent)  # within a factor of sqrt(2) of 1
    ratio, series = (1 - mantissa) / (1 + mantissa), np.zeros(len(floats))
    for power in range(25, 0, -2):  # ln(a / b) = 2 (s + s³/3 + ...), with s = (a - b) / (a + b)
        series = series * (ratio * ratio) + 2 / power
    return series * ratio - exponent * _LN_2


def negative_log(values: np.ndarray, room: Room) -> np.ndarray:
    """-ln of float64 values from `LEAST_PROBABILITY` to 1, which it overwrites.

    That is the nearest entry of the table, and two terms of the series for the rest.
    """
    bits = values.view(np.int64)
    bits = np.add(bits, 1 << _SPARE_BITS - 1, out=room("first", values, np.int64))
    bits &= -1 << _SPARE_BITS
    nearest = bits.view(np.float64)
    ratio = np.subtract(nearest, values, out=room("second", values, np.float64))
    values += nearest
    ratio /= values
    np.multiply(ratio, ratio, out=values)
    values *= 2 / 3
    values += 2
    values *= ratio
    places = np.subtract(_ONE, bits, out=bits)
    places >>= _SPARE_BITS
    values += log_table().take(places, mode="wrap", out=ratio)  # "raise" would copy `out`
    return values
