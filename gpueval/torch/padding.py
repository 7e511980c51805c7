"""The rows that a `DistributedSampler` repeats, so that all ranks have equally many."""

from typing import NamedTuple


class EpochPlace(NamedTuple):
    """How far one rank has come in a pass over a dataset.

    The sampler deals the rows out in turn, and then repeats some to finish the last round. So a
    rank has one repeat at most, which is its last row.
    """

    dataset_size: int
    resumed_at: int = 0  # rows of this pass that all ranks together counted before a checkpoint
    seen: int = 0  # rows that this rank has had since

    def after(self, rows: int, rank: int, ranks: int) -> tuple[int, "EpochPlace"]:
        """How many rows of the next batch are no repeats, and the progress once it is counted."""
        dealt = self.dataset_size - self.resumed_at
        real, padded = len(range(rank, dealt, ranks)), len(range(0, dealt, ranks))
        seen = self.seen + rows
        if seen < padded:
            return rows, self._replace(seen=seen)
        if seen == padded:
            return rows - (padded - real), EpochPlace(self.dataset_size)
        # Lightning ends a resumed epoch with the loader's first batches, which hold no repeats.
        if dealt % ranks and not self.resumed_at:
            raise ValueError(
                f"dataset_size is {self.dataset_size:,}, which leaves each of {ranks} ranks "
                f"{padded:,} rows, but this batch brings a rank to {seen:,}. Pass the length of "
                "this loader's dataset, and call reset() after a pass that stops early."
            )
        return rows, EpochPlace(self.dataset_size)
