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
    busy: bool = False  # Whether work stays pending on the default stream too, however polled.
    stub_launches: bool = False  # Whether launches are only counted: for timing Python alone.
    nvrtc: bool = False  # Whether NVRTC too must compile every kernel. It takes seconds for each.
    capturing_streams: set[int] = field(default_factory=set)  # Pointers of streams.


H100 = {"multiprocessors": 132, "memory_limit": 80 << 30}


class Launch(NamedTuple):
    name: str
    device: int
    stream: int
    # Zero for CuPy's own kernels, and for "memset" and "memcpy" within a device.
    blocks: int = 0
    threads: int = 0
    shared_bytes: int = 0


@dataclass
class Ledger:
    launches: list[Launch] = field(default_factory=list)
    syncs: list[str] = field(default_factory=list)  # The calls that made the host wait.
    waits: list[tuple[int, int]] = field(default_factory=list)  # (stream, the stream it awaits)
    allocations: list[int] = field(default_factory=list)  # Sizes in bytes.
    pinned_allocations: list[int] = field(default_factory=list)  # What CuPy's pool asked for.
    contexts: set[int] = field(default_factory=set)  # Devices that were set, which opens one.
    modules: int = 0  # How many were loaded.
    bytes_to_device: int = 0
    bytes_to_host: int = 0

    @property
    def launch_names(self) -> list[str]:
        return [launch.name for launch in self.launches]

    def reset(self):
        self.__init__()

    def totals(self) -> dict[str, int]:
        """Here a launch is a kernel's, which a memset or a memcpy is not."""
        return {
            "launches": sum(name not in ("memset", "memcpy") for name in self.launch_names),
            "syncs": len(self.syncs),
            "bytes_to_host": self.bytes_to_host,
            "bytes_to_device": self.bytes_to_device,
        }


machine = Machine(device_count=0)  # Until a test asks for one, there is no GPU.
ledger = Ledger()
