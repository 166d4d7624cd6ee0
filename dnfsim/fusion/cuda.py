"""An NVIDIA card, through the driver's own Python bindings. Code is loaded for whichever context a stream has."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dnfsim.core.errors import DnfsimError
from dnfsim.core.extras import extra
from dnfsim.fusion.gpu_launches import Launch
from dnfsim.fusion.gpu_tiles import Limits
from dnfsim.fusion.ptx import ptx_for

Start = Callable[[int, int, Sequence[int]], None]
"""Puts the launch with a number on a stream, given its table of addresses."""


class Card:
    """One of JAX's devices."""

    platform = "cuda"

    def __init__(self, device: Any) -> None:
        self._driver = extra(
            "cuda.bindings.driver", "cuda12" if "cuda 12" in device.client.platform_version else "cuda13"
        )
        self._call("cuInit", 0)
        self._device, asked = self._call("cuDeviceGet", device.local_hardware_id), self._driver.CUdevice_attribute
        wanted = (
            asked.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
            asked.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        )
        self.limits = Limits(*(self._call("cuDeviceGetAttribute", each, self._device) for each in wanted))

    def load(self, launches: Sequence[Launch]) -> Start:
        """The code stays on the card for as long as the result lives."""
        code = np.frombuffer(ptx_for(launches) + b"\0", np.uint8)
        library = self._call("cuLibraryLoadData", code.ctypes.data, None, None, 0, None, None, 0)
        entries = [self._call("cuLibraryGetKernel", library, f"launch{n}".encode()) for n in range(len(launches))]
        room = self._driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        for entry, launch in zip(entries, launches, strict=True):
            self._call("cuKernelSetAttribute", room, launch.shared.size, entry, self._device)

        def start(number: int, stream: int, addresses: Sequence[int]) -> None:
            launch, table = launches[number], np.array(addresses, np.uint64)
            shape = launch.blocks, 1, 1, launch.threads, 1, 1, launch.shared.size
            arguments = np.array([table.ctypes.data], np.uint64)
            self._call("cuLaunchKernel", int(entries[number]), *shape, stream, arguments.ctypes.data, 0)

        weakref.finalize(start, lambda _: self._driver.cuLibraryUnload(library), code).atexit = False
        return start

    def _call(self, name: str, *arguments: Any) -> Any:
        status, *results = getattr(self._driver, name)(*arguments)
        if status != self._driver.CUresult.CUDA_SUCCESS:
            raise DnfsimError(f"NVIDIA's driver answers {name} with {status.name}. Choose the back end 'xla'.")
        return results[0] if results else None
