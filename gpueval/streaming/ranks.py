"""Exchanging saved states between the processes of a `torch.distributed` group."""

import sys
from collections.abc import Callable
from typing import Any


def in_a_group() -> bool:
    distributed = sys.modules.get("torch.distributed")
    return distributed is not None and distributed.is_available() and distributed.is_initialized()


def every_ranks(state_dict: Callable[[], dict], group: Any, device: int | None) -> list[dict]:
    """Each rank's state, on every rank. An error on one rank is raised on all.

    NCCL sends by way of the current GPU. So that is made `device`, where the rank counted, and the
    ranks take turns, so that it holds only one state at a time.
    """
    torch = sys.modules["torch"]
    distributed = torch.distributed
    message: dict | str
    try:
        message = state_dict()
    except Exception as error:  # the other ranks are about to wait for this one
        message = str(error) or repr(error)
    through_gpu = device is not None and "nccl" in distributed.get_backend(group)
    states = []
    with torch.cuda.device(device if through_gpu else -1):  # -1 changes nothing
        for rank in distributed.get_process_group_ranks(group or distributed.group.WORLD):
            sent = [message]
            distributed.broadcast_object_list(sent, rank, group)
            states += sent
    for rank, state in enumerate(states):
        if isinstance(state, str):
            raise ValueError(f"On rank {rank}: {state}")
    return states  # type: ignore[return-value]
