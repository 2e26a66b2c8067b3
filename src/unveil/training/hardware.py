"""Choose the device, the precision and the processes that a run uses."""

import ctypes
import logging
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import torch
from lightning_fabric import Fabric

from unveil.nets.devices import has_bfloat16, pick_device
from unveil.options import Device, Precision

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def start_fabric(device: Device, precision: Precision, processes: int, nodes: int) -> Fabric:
    chosen = pick_device(device)
    if "LOCAL_WORLD_SIZE" in os.environ:  # torchrun has started the processes
        processes = int(os.environ["LOCAL_WORLD_SIZE"])
        nodes = int(os.environ["WORLD_SIZE"]) // processes
    if platform.libc_ver()[0] == "glibc":
        # glibc hands each freed activation back to the kernel; faulting it in again costs a third of a step.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    cv2.setNumThreads(0)  # crops are too small to share out
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    fabric = Fabric(
        accelerator=chosen.type,
        devices=processes,
        num_nodes=nodes,
        strategy="ddp" if processes * nodes > 1 else "auto",
        precision="bf16-mixed" if precision == "auto" and has_bfloat16(chosen) else "32-true",
    )
    fabric.launch()
    return fabric


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Fading gradients slow a CPU down. The switch affects all arithmetic, so it is put back afterwards."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
