"""A card played by the CPU. It runs the very text that becomes PTX, with each thread as a fibre of the C library's.

A block's threads run one by one from a barrier to the next, in a new random order each time, and the blocks take
turns at random. So a missing barrier, or memory that two blocks share, changes the result.
"""

import ctypes
import functools
import mmap
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from dnfsim.fusion import gpu, native
from dnfsim.fusion.gpu_tiles import Limits
from dnfsim.fusion.ptx import ptx_for

POISON, FENCE, STACK, CONTEXT = 0xFF, 256, 2**16, 8192
FIBRE = np.dtype(
    {
        "names": ["link", "stack", "stack_size", "thread", "block", "shared", "barrier"],
        "formats": ["u8", "u8", "u8", "i4", "i4", "u8", "u8"],
        "offsets": [8, 16, 32, CONTEXT, CONTEXT + 4, CONTEXT + 8, CONTEXT + 16],  # the first three are ucontext_t's
        "itemsize": CONTEXT + 64,
    }
)
RUNTIME = f"""
attributes #0 = {{ nounwind noinline }}
@fibre = internal global ptr null
@scheduler = internal global [{CONTEXT} x i8] zeroinitializer, align 64
declare i32 @getcontext(ptr)
declare void @makecontext(ptr, ptr, i32, ...)
declare i32 @swapcontext(ptr, ptr)
define void @wait() #0 {{
  %own = load volatile ptr, ptr @fibre
  %barrier = getelementptr i8, ptr %own, i64 {CONTEXT + 16}
  %from = call ptr @llvm.returnaddress(i32 0)
  store ptr %from, ptr %barrier
  call i32 @swapcontext(ptr %own, ptr @scheduler)
  ret void
}}
define void @begin(ptr %own, ptr %function, ptr %arrays) #0 {{
  call i32 @getcontext(ptr %own)
  %link = getelementptr i8, ptr %own, i64 8
  store ptr @scheduler, ptr %link
  call void (ptr, ptr, i32, ...) @makecontext(ptr %own, ptr %function, i32 1, ptr %arrays)
  ret void
}}
define void @advance(ptr %own, ptr %function, ptr %arrays) #0 {{
  store volatile ptr %own, ptr @fibre
  %barrier = getelementptr i8, ptr %own, i64 {CONTEXT + 16}
  store ptr null, ptr %barrier
  call i32 @swapcontext(ptr @scheduler, ptr %own)
  ret void
}}
define void @each(ptr %action, ptr %fibres, i64 %count, ptr %function, ptr %arrays) #0 {{
start:
  br label %turn
turn:
  %number = phi i64 [0, %start], [%next, %turn]
  %entry = getelementptr ptr, ptr %fibres, i64 %number
  %own = load ptr, ptr %entry
  call void %action(ptr %own, ptr %function, ptr %arrays)
  %next = add i64 %number, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %turn, label %end
end:
  ret void
}}
""" + "".join(
    f"""define {kind} @{name}() #0 {{
  %own = load volatile ptr, ptr @fibre
  %field = getelementptr i8, ptr %own, i64 {FIBRE.fields[name][1]}
  %value = load {kind}, ptr %field
  ret {kind} %value
}}
"""
    for name, kind in (("thread", "i32"), ("block", "i32"), ("shared", "ptr addrspace(3)"))
)


class Emulator:
    """Has the interface of `cuda.Card`. The text is also assembled for real cards, unless `edit` changes it."""

    platform = "cpu"

    def __init__(self, processors=2, shared_bytes=2**16, seed=0, edit=str):
        if sys.platform != "linux":
            pytest.skip("needs the fibres of Linux's C library")
        self.limits, self.seed, self.edit = Limits(processors, shared_bytes), seed, edit

    def load(self, launches):
        if self.edit is str:
            assemble(ptx_for(launches))
        texts = [gpu.text_of(launch, f"launch{number}") for number, launch in enumerate(launches)]
        text = self.edit("".join([gpu.declarations(), *texts])).replace("@__nv_", "@")
        library, lock = native.Library(RUNTIME + text, native.host()), threading.Lock()

        def start(number, stream, addresses):
            launch = launches[number]
            assert len(addresses) == len(launch.read) + len(launch.written) + 1
            with lock:
                self._run(library, f"launch{number}", launch, addresses)

        return start

    def _run(self, library, name, launch, addresses):
        assert launch.threads % 32 == 0 and 0 < launch.threads <= 1024 and launch.blocks > 0
        assert launch.shared.size <= self.limits.shared_bytes and not any(own % 16 for own in addresses)
        self.seed += 1
        rng, count = np.random.default_rng(self.seed), launch.blocks * launch.threads
        ctypes.memset(addresses[-1], POISON, launch.blocks * launch.spilled.size)
        shared = np.full((launch.blocks, launch.shared.size + 2 * FENCE), POISON, np.uint8)
        stacks, fibres = sparse(count * STACK), aligned(count * FIBRE.itemsize).view(FIBRE)
        fibres["stack"], fibres["stack_size"] = stacks.ctypes.data + STACK * np.arange(count), STACK
        fibres["block"], fibres["thread"] = divmod(np.arange(count), launch.threads)
        fibres["shared"] = shared.ctypes.data + FENCE + fibres["block"] * np.int64(shared.shape[1])
        places = (fibres.ctypes.data + FIBRE.itemsize * np.arange(count)).reshape(launch.blocks, -1)
        table, barriers = np.array(addresses, np.uint64), fibres["barrier"].reshape(launch.blocks, -1)
        address = functools.cache(lambda own: ctypes.cast(library.function(own), ctypes.c_void_p).value)
        each = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address("each"))
        each(address("begin"), places.ctypes.data, count, address(name), table.ctypes.data)
        running = list(range(launch.blocks))
        while running:
            block = running[rng.integers(len(running))]
            order = rng.permutation(places[block])
            each(address("advance"), order.ctypes.data, len(order), 0, 0)
            assert (barriers[block] == barriers[block, 0]).all(), "A block's threads wait at different barriers."
            if not barriers[block, 0]:
                running.remove(block)
        assert (shared[:, :FENCE] == POISON).all() and (shared[:, -FENCE:] == POISON).all()


def assemble(ptx):
    """NVIDIA's assembler accepts it for an A100 and for an H100."""
    from cuda.pathfinder import find_nvidia_binary_utility

    for card in ("sm_80", "sm_90") if b".entry" in ptx else ():
        command = [find_nvidia_binary_utility("ptxas"), f"-arch={card}", "-O0", "-o", os.devnull, "-"]
        done = subprocess.run(command, input=ptx, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


def aligned(size):
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size]


def sparse(size):
    """Memory of which little is touched. NumPy would ask for huge pages, and so have Linux clear all of it."""
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), np.uint8)
