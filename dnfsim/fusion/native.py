"""From LLVM's text to functions that can be called. The machine code is kept where JAX keeps its own programs."""

import contextlib
import ctypes
import functools
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
import llvmlite
from llvmlite import binding as llvm

from dnfsim.fusion.cpu import Target
from dnfsim.fusion.graph import Unsupported

_DIGEST = 32


@functools.cache
def host() -> Target:
    """This processor."""
    triple = llvm.get_process_triple()
    if not triple.startswith(("x86_64", "aarch64", "arm64")):
        raise Unsupported(f"a processor of the kind {triple}")
    features = ""
    with contextlib.suppress(RuntimeError):  # LLVM cannot list them everywhere, and then goes by the name
        features = llvm.get_host_cpu_features().flatten()
    return Target.of(triple, llvm.get_host_cpu_name(), features)


def machine_for(target: Target) -> llvm.TargetMachine:
    """LLVM's back end for it."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(target.cpu, target.features, opt=2, jit=True)


def machine_code(text: str, target: Target) -> bytes:
    """An object file. The text is already in the shape that it should have, so LLVM only picks instructions."""
    machine, context = machine_for(target), llvm.create_context()
    with llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        return machine.emit_object(module)


def kept(text: str, target: Target, compiled: Callable[[str, Target], bytes]) -> bytes:
    """From the disk, or else compiled. A file begins with the hash of the rest, so a damaged one is never run."""
    folder = jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
    if not folder or "://" in folder or not jax.config.jax_enable_compilation_cache:  # type: ignore[attr-defined]
        return compiled(text, target)
    path = Path(folder, "fused", hashlib.sha256(f"{llvmlite.__version__} {target} {text}".encode()).hexdigest())
    with contextlib.suppress(OSError):
        found = path.read_bytes()
        if hashlib.sha256(found[_DIGEST:]).digest() == found[:_DIGEST]:
            return found[_DIGEST:]
    code = compiled(text, target)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(hashlib.sha256(code).digest() + code)
        os.replace(draft.name, path)
    return code


class Library:
    """A module's functions, which stay loaded as long as this lives."""

    def __init__(self, text: str, target: Target) -> None:
        code = kept(text, target, machine_code)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine_for(target))
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def function(self, name: str) -> Callable[[int], None]:
        """It takes the address of the table of addresses, and lets other Python threads run meanwhile."""
        return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._engine.get_function_address(name))
