"""Calling Python from inside XLA's program, with the addresses of its buffers and its stream.

The structures are the beginnings of those in `xla/ffi/api/c_api.h`, which jaxlib includes and XLA keeps stable.
"""

import ctypes
import functools
import itertools
import weakref
from collections.abc import Callable, Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p
from typing import Any

import jax
import numpy as np

_NAME = "dnfsim_launch"
_VERSION = 0, 1
_METADATA, _INTERNAL_ERROR = 1, 13


def _structure(*unsized: tuple[str, Any], **fields: Any) -> Any:
    """Nearly all begin with their size and a list of extensions."""
    members = unsized or [("size", c_size_t), *({"extension": c_void_p} | fields).items()]
    return type("Structure", (ctypes.Structure,), {"_fields_": list(members)})


_Version = _structure(major=c_int, minor=c_int)
_Metadata = _structure(("size", c_size_t), ("version", _Version), ("traits", c_uint32))
_Extension = _structure(("size", c_size_t), ("kind", c_int), ("next", c_void_p), ("metadata", POINTER(_Metadata)))
_Buffers = _structure(count=c_int64, kinds=c_void_p, items=POINTER(POINTER(_structure(dtype=c_int, data=c_void_p))))
_Scalar = _structure(("dtype", c_int), ("value", POINTER(c_int64)))
_Attributes = _structure(count=c_int64, kinds=c_void_p, names=c_void_p, items=POINTER(POINTER(_Scalar)))
_Error, _Stream = _structure(message=c_char_p, code=c_int), _structure(context=c_void_p, stream=c_void_p)
_Service = ctypes.CFUNCTYPE(c_void_p, c_void_p)
_Api = _structure(version=_Version, internal=c_void_p, new_error=_Service, others=c_void_p * 3, stream=_Service)
_Frame = _structure(
    extension=POINTER(_Extension),
    api=POINTER(_Api),
    context=c_void_p,
    stage=c_int,
    arguments=_Buffers,
    results=_Buffers,
    attributes=_Attributes,
)

_numbers = itertools.count()
_living: weakref.WeakValueDictionary[int, "Handler"] = weakref.WeakValueDictionary()


class Handler:
    """`function(stream, arguments, results)` as an operation of JAX's, for as long as this lives.

    It gets addresses, and must only put work on the stream. A CPU has no stream.
    """

    def __init__(self, function: Callable[[int, list[int], list[int]], None], platform: str) -> None:
        self.function, self.streamed, self._number = function, platform != "cpu", next(_numbers)
        _living[self._number] = self
        _register(platform)

    def __call__(self, arguments: Sequence[Any], results: Sequence[Any], in_place: Mapping[int, int]) -> Sequence[Any]:
        """Arrays like the `results`. `in_place` says which of them some arguments turn into."""
        call = jax.ffi.ffi_call(_NAME, results, input_output_aliases=dict(in_place))
        return call(*arguments, number=np.int64(self._number))


@functools.cache
def _register(platform: str) -> None:
    jax.ffi.register_ffi_target(_NAME, jax.ffi.pycapsule(_handle), platform={"cuda": "CUDA"}.get(platform, platform))


@ctypes.CFUNCTYPE(c_void_p, POINTER(_Frame))
def _handle(pointer: Any) -> int | None:
    """Gives XLA's kind of error, or nothing."""
    frame = pointer[0]
    if frame.extension and frame.extension[0].kind == _METADATA:
        metadata = frame.extension[0].metadata[0]
        (metadata.version.major, metadata.version.minor), metadata.traits = _VERSION, 0
        return None
    try:
        handler, asked = _living[frame.attributes.items[0][0].value[0]], _Stream(ctypes.sizeof(_Stream))
        asked.context = frame.context
        if handler.streamed and (refusal := frame.api[0].stream(ctypes.byref(asked))):
            return refusal
        arguments, results = (
            [own.items[i][0].data for i in range(own.count)] for own in (frame.arguments, frame.results)
        )
        handler.function(asked.stream or 0, arguments, results)
    except BaseException as error:  # ctypes would print it, and XLA go on with results that were never written
        described = _Error(ctypes.sizeof(_Error), None, repr(error).encode(), _INTERNAL_ERROR)
        return frame.api[0].new_error(ctypes.byref(described))
    return None
