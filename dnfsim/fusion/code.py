"""Writing a function in LLVM's text form. A value has a width, which is 1 for a single number."""

import contextlib
import functools
import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

_BOOL = np.dtype(bool)
LONG = np.dtype(np.int64)
_ENDLESS = 2**62
_BY_KIND = {  # for floats, signed integers and others
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "sdiv", "udiv"),
    "rem": ("frem", "srem", "urem"),
    "shr": ("", "ashr", "lshr"),
    "lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"),
    "ne": ("fcmp une", "icmp ne", "icmp ne"),
    **{name: (name,) * 3 for name in ("and", "or", "xor", "shl")},
}


class Code(NamedTuple):
    """A value in LLVM: a name or a constant."""

    name: str
    dtype: np.dtype
    width: int = 1

    @property
    def is_constant(self) -> bool:
        """Whether it is known as the code is written."""
        return not self.name.startswith("%")

    def __str__(self) -> str:
        return f"{type_of(self.dtype, self.width)} {self.name}"


def type_of(dtype: np.dtype, width: int = 1) -> str:
    """LLVM's name for it."""
    one = {"f": "float", "d": "double", "?": "i1"}.get(dtype.char) or f"i{8 * dtype.itemsize}"
    return one if width == 1 else f"<{width} x {one}>"


def number(value: float, dtype: np.dtype, width: int = 1) -> Code:
    """A constant."""
    text = "0x" + struct.pack(">d", value).hex() if dtype.kind == "f" else str(int(value))
    return Code(text if width == 1 else f"splat ({type_of(dtype)} {text})", dtype, width)


def in_memory(dtype: np.dtype) -> np.dtype:
    """A truth value takes a byte."""
    return np.dtype(np.uint8) if dtype == _BOOL else dtype


class Function:
    """A function of one argument, `%arrays`, which points to the addresses of its arrays.

    Attributes:
        position: The type that counts through an array.
    """

    position: np.dtype = LONG

    def __init__(self) -> None:
        self._variables: list[str] = []
        self._lines: list[str] = []

    def text(self, name: str) -> str:
        """The whole definition."""
        return "\n".join([f"define void @{name}(ptr %arrays) #0 {{", *self._variables, *self._lines, "ret void\n}\n"])

    def say(self, line: str) -> None:
        """Add an instruction that gives no value, or a label."""
        self._lines.append(line)

    def name(self, instruction: str) -> str:
        """Add an instruction, and give the name of its value."""
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def label(self) -> str:
        """A new name for labels to begin with."""
        self._lines.append("")
        return f"b{len(self._lines)}"

    def array(self, place: int) -> str:
        """The address of one of the arrays."""
        return self.name(f"load ptr, ptr {self.name(f'getelementptr ptr, ptr %arrays, i64 {place}')}")

    def at(self, place: int) -> Code:
        """A position that is known as the code is written."""
        return number(place, self.position)

    def variable(self, first: Code) -> Code:
        """Room for a value that changes. LLVM turns it into a register."""
        room = first._replace(name=f"%r{len(self._variables)}")
        self._variables.append(f"{room.name} = alloca {type_of(first.dtype, first.width)}")
        self.assign(room, first)
        return room

    def assign(self, variable: Code, value: Code) -> None:
        """Change a variable."""
        self.say(f"store {value}, ptr {variable.name}")

    def read(self, variable: Code) -> Code:
        """A variable's value now."""
        return variable._replace(name=self.name(f"load {type_of(variable.dtype, variable.width)}, ptr {variable.name}"))

    def load(self, address: str, dtype: np.dtype, width: int = 1) -> Code:
        """Neighbouring elements of an array."""
        own = in_memory(dtype)
        loaded = self.name(f"load {type_of(own, width)}, ptr {address}, align {dtype.alignment}")
        return self.convert(Code(loaded, own, width), dtype)

    def store(self, address: str, value: Code) -> None:
        """The reverse of `load`."""
        self.say(f"store {self.convert(value, in_memory(value.dtype))}, ptr {address}, align {value.dtype.alignment}")

    def moved(self, address: str, dtype: np.dtype, elements: Code) -> str:
        """An address further on in an array. An address is a name, which may follow that of an address space."""
        if elements.name == "0":
            return address
        space = address[: address.index("%")]
        return space + self.name(f"getelementptr {type_of(in_memory(dtype))}, ptr {address}, {elements}")

    @contextlib.contextmanager
    def loop(self, end: Code, step: int = 1, first: Code | None = None) -> Iterator[Code]:
        """The block runs with a counter from 0, or `first`, until just before `end`; and at least once."""
        label, counter = self.label(), self.variable(first or number(0, end.dtype))
        self.say(f"br label %{label}\n{label}:")
        now = self.read(counter)
        yield now
        following = self.apply("add", now, number(step, end.dtype))
        self.assign(counter, following)
        self.say(f"br {self.apply('lt', following, end)}, label %{label}, label %{label}.end\n{label}.end:")

    @contextlib.contextmanager
    def when(self, condition: Code) -> Iterator[None]:
        """The block runs if the condition holds."""
        label = self.label()
        self.say(f"br {condition}, label %{label}, label %{label}.end\n{label}:")
        yield
        self.say(f"br label %{label}.end\n{label}.end:")

    @contextlib.contextmanager
    def turns(self, count: int | None, going: str | None, counter: str) -> Iterator[None]:
        """The block runs `count` times, or while the truth at the address `going` holds. `counter` gets the turn."""
        label = self.label()
        with self.loop(number(count or _ENDLESS, LONG)) as turn:
            if going:
                self.say(f"br {self.load(going, _BOOL)}, label %{label}.on, label %{label}\n{label}.on:")
            self.store(counter, self.convert(turn, np.dtype(np.int32)))
            yield
        self.say(f"br label %{label}\n{label}:")

    def shuffle(self, first: Code, lanes: Sequence[int], second: Code | None = None) -> Code:
        """Some lanes of one vector or two."""
        mask = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        return Code(self.name(f"shufflevector {first}, {second or first}, {mask}"), first.dtype, len(lanes))

    def lane(self, value: Code, place: int) -> Code:
        """One element."""
        return value if value.width == 1 else Code(self.name(f"extractelement {value}, i32 {place}"), value.dtype)

    def with_lane(self, vector: Code, place: int, value: Code) -> Code:
        """With one element replaced."""
        return vector._replace(name=self.name(f"insertelement {vector}, {value}, i32 {place}"))

    def sum(self, a: Code, b: Code) -> Code:
        """Of two positions."""
        return a if b.name == "0" else b if a.name == "0" else self.apply("add", a, b)

    def spread(self, value: Code, width: int) -> Code:
        """A single number in every lane."""
        if value.width == width:
            return value
        if value.is_constant:
            return Code(f"splat ({value})", value.dtype, width)
        return self.shuffle(self.with_lane(Code("poison", value.dtype, width), 0, value), [0] * width)

    def any(self, truths: Sequence[Code]) -> Code:
        """Whether any lane of any of them is true."""
        found = []
        for width in dict.fromkeys(each.width for each in truths):
            joined = functools.reduce(
                functools.partial(self.apply, "or"), (each for each in truths if each.width == width)
            )
            found.append(
                joined if width == 1 else Code(self.name(f"call i1 @llvm.vector.reduce.or.v{width}i1({joined})"), _BOOL)
            )
        return functools.reduce(functools.partial(self.apply, "or"), found)

    def convert(self, value: Code, dtype: np.dtype) -> Code:
        """To another type. Only 0 and 1 may become truth values."""
        old = value.dtype
        if type_of(old) == type_of(dtype):
            return value._replace(dtype=dtype)
        if old.kind == "f":
            how = {"i": "fptosi", "u": "fptoui"}.get(dtype.kind, "fpext" if dtype.itemsize == 8 else "fptrunc")
        elif dtype.kind == "f":
            how = "sitofp" if old.kind == "i" else "uitofp"
        else:
            how = "trunc" if dtype == _BOOL or dtype.itemsize < old.itemsize else "sext" if old.kind == "i" else "zext"
        return self.cast(how, value, dtype)

    def cast(self, how: str, value: Code, dtype: np.dtype) -> Code:
        """By the named instruction."""
        return Code(self.name(f"{how} {value} to {type_of(dtype, value.width)}"), dtype, value.width)

    def apply(self, op: str, *operands: Code) -> Code:
        """An elementwise operation, other than a conversion."""
        width, dtype = max(each.width for each in operands), operands[-1].dtype
        first, *rest = operands = tuple(self.spread(each, width) for each in operands)
        kind = {"f": 0, "i": 1}.get(dtype.kind, 2)
        if op in _BY_KIND:
            instruction = _BY_KIND[op][kind]
            return Code(
                self.name(f"{instruction} {first}, {rest[0].name}"), _BOOL if "cmp" in instruction else dtype, width
            )
        if op == "select":
            return Code(self.name(f"select {first}, {rest[0]}, {rest[1]}"), dtype, width)
        if op in ("max", "min"):
            return self._extreme(op, first, rest[0])
        if op == "not":
            return self.apply("xor", first, number(-1, dtype))
        if op == "neg":
            return (
                first._replace(name=self.name(f"fneg {first}"))
                if kind == 0
                else self.apply("sub", number(0, dtype), first)
            )
        if op == "abs" and kind:
            return self.apply("max", first, self.apply("neg", first))
        arguments = ", ".join(map(str, operands))
        name = f"llvm.{'fabs' if op == 'abs' else op}.{f'v{width}' * (width > 1)}{'fii'[kind]}{8 * dtype.itemsize}"
        return Code(self.name(f"call {type_of(dtype, width)} @{name}({arguments})"), dtype, width)

    def _extreme(self, op: str, a: Code, b: Code) -> Code:
        """NaN wins. One instruction does that if only the first can be NaN."""
        a, b = (b, a) if a.is_constant else (a, b)
        better = self.apply("lt", a, b) if op == "max" else self.apply("lt", b, a)
        result = self.apply("select", better, b, a)
        if a.dtype.kind != "f" or (b.is_constant and not re.search("0x[7f]ff", b.name)):  # the bits of NaN
            return result
        return self.apply("select", self.apply("ne", b, b), b, result)
