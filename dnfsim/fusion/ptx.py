"""From the launches' text to PTX, which NVIDIA's driver compiles for the card that it has."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from llvmlite import binding as llvm

from dnfsim.fusion import gpu, native
from dnfsim.fusion.cpu import Target
from dnfsim.fusion.gpu_launches import Launch

_TARGET = Target("nvptx64-nvidia-cuda", "sm_70", "+ptx81", 4, 255)
"""The oldest cards and drivers that serve. PTX 8.1 is CUDA 12.1, which first allows a long table of addresses."""

_REGISTERS, _FEWEST_REGISTERS = 2**16, 64
"""Of a multiprocessor, and for a thread. It gets more if its block has few others beside it."""

_PRELUDE = """
@memory = external addrspace(3) global [0 x i8], align 16
attributes #0 = { alwaysinline convergent nounwind }
define internal ptr addrspace(3) @shared() #0 {
  ret ptr addrspace(3) @memory
}
define internal i32 @thread() #0 {
  %own = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  ret i32 %own
}
define internal i32 @block() #0 {
  %own = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  ret i32 %own
}
declare void @llvm.nvvm.barrier0()
define internal void @wait() #0 {
  call void @llvm.nvvm.barrier0()
  ret void
}
"""
_ENTRY = """
define ptx_kernel void @launch{number}(ptr byval([{addresses} x ptr]) align 8 %arrays) {{
  call void @thread{number}(ptr %arrays)
  ret void
}}
!{number} = !{{ptr @launch{number}, !"maxntidx", i32 {own.threads}, !"minctasm", i32 {blocks}}}
"""


def ptx_for(launches: Sequence[Launch]) -> bytes:
    """A module with the entries `launch0`, `launch1` and so on. Their one argument is the table of addresses."""
    texts = [_PRELUDE, gpu.declarations()]
    for number, own in enumerate(launches):
        texts.append(gpu.text_of(own, f"thread{number}"))
        blocks = min(own.resident, _REGISTERS // (_FEWEST_REGISTERS * own.threads))
        texts.append(
            _ENTRY.format(number=number, own=own, addresses=len(own.read) + len(own.written) + 1, blocks=blocks)
        )
    texts.append(f"!nvvm.annotations = !{{{', '.join(f'!{number}' for number in range(len(launches)))}}}\n")
    return native.kept("".join(texts), _TARGET, _compiled)


def _libdevice() -> Path:
    """NVIDIA's library of functions: from its wheel, or from a CUDA toolkit that is installed."""
    from cuda.pathfinder import BitcodeLibNotFoundError, find_bitcode_lib

    try:
        return Path(find_bitcode_lib("device"))
    except BitcodeLibNotFoundError:
        toolkit = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parents[1]
        return toolkit / "nvvm/libdevice/libdevice.10.bc"


def _compiled(text: str, target: Target) -> bytes:
    machine, context = native.machine_for(target), llvm.create_context()
    with llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        if re.search(r"call \w+ @__nv_", text):
            library = llvm.parse_bitcode(_libdevice().read_bytes(), context)
            library.triple, library.data_layout = module.triple, module.data_layout
            module.link_in(library)
        for each in (*module.functions, *module.global_variables):
            if not each.is_declaration and not each.name.startswith(("launch", "llvm.")):
                each.linkage = "internal"
        module.verify()
        builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
        builder.getModulePassManager().run(module, builder)
        return machine.emit_assembly(module).encode()
