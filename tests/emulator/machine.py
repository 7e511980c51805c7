"""The emulated machine's settings, and a ledger of what was asked of it."""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass
class Machine:
    """Small devices, so that a grid sized by the device makes its blocks loop."""

    device_count: int = 2
    multiprocessors: int = 2
    compute_capability: str = "90"
    shared_bytes_opt_in: int = 227 * 1024
    memory_limit: int = 2**30  # For each device.
    seed: int = 0  # Orders the next launch's blocks, warps and lanes; each launch adds one.
    busy: bool = False  # Whether events say that their work is still in flight.
    capturing_streams: set[int] = field(default_factory=set)  # Pointers of streams.


class Launch(NamedTuple):
    name: str
    device: int
    stream: int
    # Zero for CuPy's own kernels, such as "fill".
    blocks: int = 0
    threads: int = 0
    shared_bytes: int = 0


@dataclass
class Ledger:
    launches: list[Launch] = field(default_factory=list)
    syncs: list[str] = field(default_factory=list)  # The calls that made the host wait.
    waits: list[tuple[int, int]] = field(default_factory=list)  # (stream, the stream it awaits)
    allocations: list[int] = field(default_factory=list)  # Sizes in bytes.
    bytes_to_device: int = 0
    bytes_to_host: int = 0

    @property
    def launch_names(self) -> list[str]:
        return [launch.name for launch in self.launches]

    def reset(self):
        self.__init__()


machine = Machine()
ledger = Ledger()
