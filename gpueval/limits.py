"""The stated limits. Past one, a call is refused before it allocates anything large."""

CLASSES = 1 << 22
THRESHOLDS = 1 << 24
RESAMPLES = 10_000_000
RESULT_CELLS = 1 << 30  # 8 GB of int64 or float64
RANKED_SAMPLES = (1 << 31) - 1  # in one exact ranking, and in a bootstrap

# With `matrix=None`, a multi-class matrix is built only up to these sizes.
MATRIX_CLASSES = 4096
MATRIX_CELLS = 1 << 25


def check_result_size(cells: int, what: str, way_out: str) -> None:
    if cells > RESULT_CELLS:
        raise ValueError(
            f"{what} would take {8 * cells / 1e9:,.0f} GB, and the limit is "
            f"{RESULT_CELLS:,} numbers ({8 * RESULT_CELLS / 1e9:.1f} GB). {way_out}"
        )
