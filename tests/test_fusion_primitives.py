"""Every primitive that the fused back end knows, on random arrays and against XLA: alone, and as runs in a loop."""

import functools
import math
import zlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax
from jax.extend.core import primitives

from dnfsim.fusion.translate import RULES
from tests.fusion import any_card, any_target, assert_as_xla, fused, left_to_xla, primitives_in

pytestmark = pytest.mark.usefixtures("quick_xla")

SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 1e-30, 1e30, -1e30]
KINDS = {"f": ["f4", "f8"], "i": ["i1", "i2", "i4", "i8"], "u": ["u1", "u2", "u4", "u8"], "b": ["?"]}


class Draw:
    """Random shapes, and descriptions of arrays that can be drawn again for each run."""

    def __init__(self, rng):
        self.rng = rng

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def one_of(self, options):
        return options[self.number(0, len(options) - 1)]

    def type(self, kinds):
        return np.dtype(self.one_of(KINDS[self.one_of(kinds)]))

    def shape(self, least_rank=0, least_size=0):
        sizes = [least_size or 1, 1, 2, 3, 3, 5, 8, 9, 17, 35] + [0] * (least_size == 0 and self.number(0, 2) == 0)
        shape = [self.one_of(sizes) for _ in range(self.number(least_rank, 3))]
        return tuple(shape) if math.prod(shape) < 1000 else self.shape(least_rank, least_size)

    def some(self, count, least=0):
        return self.rng.permutation(count)[: self.number(least, count)].tolist()

    def values(self, shape, dtype, special=0.15):
        def draw(leading):
            size, rng = leading + tuple(shape), self.rng
            if dtype.kind == "b":
                return np.asarray(rng.random(size) < 0.5)
            if dtype.kind == "f":
                usual, odd = rng.normal(size=size) * 1.5, rng.choice(SPECIAL, size)
            else:
                ends = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 8 * dtype.itemsize], dtype)
                usual, odd = rng.integers(-6, 12, size).astype(dtype), rng.choice(ends, size)
            return np.where(rng.random(size) < special, odd, usual).astype(dtype)

        return draw

    def terms(self, shape, dtype):
        """For sums, in which huge numbers would cancel differently in another order."""
        draw = self.values(shape, dtype, 0.02)
        return lambda leading: (
            draw(leading) if dtype.kind != "f" else np.where(abs(x := draw(leading)) == dtype.type(1e30), 0, x)
        )


def elementwise(function, kinds, count=1):
    def case(draw):
        shape, dtype = draw.shape(), draw.type(kinds)
        return function, [draw.values(shape if n == 0 or draw.number(0, 3) else (), dtype) for n in range(count)]

    return case


def select_n(draw):
    shape, dtype, count = draw.shape(), draw.type("fib"), draw.number(2, 4)
    which = draw.values(shape, np.dtype("?" if count == 2 else "i4"))
    return lax.select_n, [which, *(draw.values(shape, dtype) for _ in range(count))]


def convert(draw):
    types = [np.dtype(name) for names in KINDS.values() for name in names]
    return lambda *arrays: [x.astype(new) for x in arrays for new in types], [
        draw.values((draw.number(9, 40),), draw.type(kinds), 0.5) for kinds in ("f", "iub")
    ]


def moving(make, least_rank=1, least_size=0):
    """`make(draw, shape)` gives a function of one array."""

    def case(draw):
        shape = draw.shape(least_rank, least_size)
        return make(draw, shape), [draw.values(shape, draw.type("fiub"))]

    return case


def broadcast(draw, shape):
    new = [size if size != 1 else draw.number(1, 3) for size in shape]
    new.insert(place := draw.number(0, len(shape)), draw.number(0, 4))
    return lambda x: lax.broadcast_in_dim(x, new, [own for own in range(len(new)) if own != place])


def reshape(draw, shape):
    new, order = [1] * draw.number(1, 3), draw.some(len(shape), len(shape))
    for size in shape:
        for factor in {8: (2, 2, 2), 9: (3, 3), 35: (5, 7)}.get(size, (size,)):
            new[draw.number(0, len(new) - 1)] *= factor
    return lambda x: (lax.reshape(x, new), lax.reshape(x, new, order), lax.reshape(x[None], (*new, 1)))


def slicing(draw, shape):
    starts = [draw.number(0, size // 2) for size in shape]
    ends, strides = [draw.number(size // 2, size) for size in shape], [draw.number(1, 3) for _ in shape]
    return lambda x: lax.slice(x, starts, ends, strides)


def pad(draw, shape):
    edges = [
        (draw.number(-size // 2 + (size % 2), 3), draw.number(-(size // 2), 3), draw.number(0, 2)) for size in shape
    ]
    return lambda x: (padded := lax.pad(x, jnp.ones((), x.dtype), edges), padded[1:], padded[:1], padded[-1:])


def concatenate(draw, shape):
    along = draw.number(0, len(shape) - 1)

    def function(x):
        joined = lax.concatenate([x, jnp.zeros_like(x), lax.rev(x, [along])], along)
        return joined, jnp.split(joined, 3, along), jnp.roll(joined, 1, along)

    return function


def dynamic(draw):
    shape, dtype, index = draw.shape(1), draw.type("fib"), draw.type("iu")
    part = [draw.number(min(size, 1), size) for size in shape]

    def function(x, new, *starts):
        return lax.dynamic_slice(x, starts, part), lax.dynamic_update_slice(x, new, starts)

    return function, [draw.values(shape, dtype), draw.values(part, dtype), *(draw.values((), index) for _ in shape)]


def gather(draw):
    shape, mode = draw.shape(1, 1), draw.one_of(["clip", "fill"])
    along, index = draw.number(0, len(shape) - 1), np.dtype(draw.one_of(["i4", "i8", "u1"]))

    def function(x, rows, each):
        return (
            jnp.take(x, rows, along, mode=mode),
            jnp.take_along_axis(x, each, along, mode=mode),
            x.at[(rows,) * len(shape)].get(mode=mode),
            x.at[np.array([0, -1, 0])].get(mode="promise_in_bounds"),
        )

    return function, [
        draw.values(shape, draw.type("fib")),
        draw.values(draw.shape()[:2], index),
        draw.values(shape, index),
    ]


def scatter(method):
    def case(draw):
        shape, count, dtype = draw.shape(1, 1), draw.one_of([0, 1, 4, 11]), draw.type("fi")
        mode = "drop" if method == "set" else draw.one_of(["clip", "drop"])

        def function(x, rows, new):
            if method == "set":  # which of two for one place wins is not defined
                rows = rows[:1] % 9 + 2 * np.arange(count) - 3
                rows = jnp.where(rows < 0, -100 - np.arange(count), rows)
            turned = getattr(x.T.at[..., rows], method)(new.T, mode=mode)
            return getattr(x.at[rows], method)(new, mode=mode), turned, x + jnp.zeros_like(x).at[rows].add(new)

        return function, [
            draw.terms(shape, dtype),
            draw.values((count,), np.dtype("i4")),
            draw.terms((count, *shape[1:]), dtype),
        ]

    return case


def reduction(function, kinds, least_size=0, many=True):
    def case(draw):
        shape = draw.shape(1, least_size)
        axes = tuple(sorted(draw.some(len(shape)))) if many else draw.number(0, len(shape) - 1)
        return lambda x: function(x, axes), [draw.terms(shape, draw.type(kinds))]

    return case


def cumulative(function):
    return reduction(lambda x, along: (function(x, along), function(x, along, reverse=True)), "fi", many=False)


def dot(draw):
    sizes = {name: draw.one_of([1, 2, 3, 7, 13, 33, 40] + [0] * (draw.number(0, 5) == 0)) for name in "abcd"}
    rule = draw.one_of(
        ["ab,bc->ac", "ab,cb->ca", "b,bc->c", "ab,b->a", "abc,bcd->ad", "dab,dbc->dac", "a,a->", "ab,ab->a"]
    )
    dtype = draw.type("ffi")
    arrays = [draw.terms([sizes[name] for name in labels], dtype) for labels in rule.split("->")[0].split(",")]
    return functools.partial(jnp.einsum, rule), arrays


def window(first, combine):
    def case(draw):
        shape = draw.shape(1, 1)
        own = [[draw.number(1, most) for _ in shape] for most in (3, 2, 2, 2)]
        edges = [(draw.number(0, 2), draw.number(0, 2)) for _ in shape]
        return lambda x: lax.reduce_window(x, first, combine, *own[:2], edges, *own[2:]), [
            draw.terms(shape, np.dtype("f8"))
        ]

    return case


def convolve(draw):
    space, groups, dtype = draw.number(1, 2), draw.one_of([(1, 1), (2, 1), (1, 2)]), draw.type("f")
    strides, spread, gaps = ([draw.number(1, 2) for _ in range(space)] for _ in range(3))
    edges = [(draw.number(-1, 3), draw.number(0, 3)) for _ in range(space)]
    shapes = (2, 3 * groups[0], *[9] * space), (4, 3, *[draw.number(1, 4)] * space)

    def function(x, y):
        return lax.conv_general_dilated(x, y, strides, edges, spread, gaps, None, *groups)

    return function, [draw.values(shape, dtype, 0) for shape in shapes]


def random(draw):
    shape, dtype = draw.shape(), draw.type("u")

    def function(seed, data):
        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), data), 3)
        chosen = jnp.where(data > 3, keys[::-1], keys)[data % 3]
        return (
            keys,
            jax.random.bits(chosen, shape, dtype),
            jax.random.uniform(keys[1], shape),
            jax.random.bernoulli(keys[2]),
        )

    return function, [draw.values((), np.dtype(draw.one_of(["i4", "i8", "u4"]))), draw.values((), np.dtype("i4"))]


def when_there(name, fallback):
    """Newer versions of JAX have primitives for these."""
    return lambda x: getattr(lax, name, fallback)(x)


FLOAT_FUNCTIONS = "sqrt rsqrt floor ceil sin cos tan asin acos atan sinh cosh exp exp2 expm1 log log1p logistic tanh"
CASES = {
    **{name: elementwise(getattr(lax, name), "f") for name in [*FLOAT_FUNCTIONS.split(), "erf", "erfc", "is_finite"]},
    **{name: elementwise(getattr(lax, name), "fi") for name in ("neg", "abs", "sign", "square")},
    **{name: elementwise(getattr(lax, name), "fiu", 2) for name in ("add", "sub", "mul", "div", "rem")},
    **{name: elementwise(getattr(lax, name), "fiub", 2) for name in ("max", "min", "eq", "ne", "lt", "le", "gt", "ge")},
    **{name: elementwise(getattr(lax, f"bitwise_{name}"), "iub", 2) for name in ("and", "or", "xor")},
    **{
        f"shift_{w}": elementwise(getattr(lax, f"shift_{w}"), "iu", 2)
        for w in ("left", "right_logical", "right_arithmetic")
    },
    **{f"{op}_to": elementwise(getattr(primitives, f"{op}_to_p").bind, "fi", 2) for op in ("eq", "lt", "le")},
    "population_count": elementwise(lax.population_count, "iu"),
    "lgamma": elementwise(lambda x: lax.lgamma(jnp.round(x * 8) / 8), "f"),
    "digamma": elementwise(lambda x: lax.digamma(jnp.round(x * 8) / 8 - 3 * (abs(x) < 0.5)), "f"),
    "not": elementwise(lax.bitwise_not, "iub"),
    "pow": elementwise(lax.pow, "f", 2),
    "atan2": elementwise(lax.atan2, "f", 2),
    "erf_inv": elementwise(lambda x: lax.erf_inv(jnp.round(x * 32) / 64), "f"),
    "sinpi": elementwise(getattr(lax, "sinpi", jnp.sin), "f"),
    "cospi": elementwise(getattr(lax, "cospi", jnp.cos), "f"),
    "polynomial": elementwise(lambda x, y: getattr(lax, "polynomial", lambda *_: x)(x, [0.5, y, 2.0]), "f", 2),
    "fmuladd": elementwise(lambda x, y: getattr(lax, "fmuladd", lambda *_: x)(x, x, abs(y)), "f", 2),
    "log2": elementwise(jnp.log2, "f"),
    "one_minus_square": elementwise(lambda x: jax.jvp(jnp.tanh, [x], [jnp.ones_like(x)]), "f"),
    "add_any": elementwise(lambda x: primitives.add_jaxvals_p.bind(x, x), "f"),
    "clamp": elementwise(lambda x, low, high: lax.clamp(*jnp.stack(jnp.broadcast_arrays(low, x, high))), "fiu", 3),
    "integer_pow": elementwise(lambda x: [lax.integer_pow(x, power) for power in (-3, -1, 0, 1, 2, 5)], "f"),
    "round": elementwise(lambda x: [lax.round(x, method) for method in lax.RoundingMethod], "f"),
    "bitcast_convert_type": elementwise(lambda x: lax.bitcast_convert_type(x, f"u{x.dtype.itemsize}"), "fi"),
    "reduce_precision": elementwise(lambda x: lax.reduce_precision(x, 11, 52), "f"),
    "select_n": select_n,
    "convert_element_type": convert,
    "broadcast_in_dim": moving(broadcast, 0),
    "reshape": moving(reshape),
    "squeeze": moving(lambda draw, shape: lambda x: lax.squeeze(x[:, None], [1])),
    "transpose": moving(lambda draw, shape: lambda x: jnp.moveaxis(x[None], 1, -1).T),
    "slice": moving(slicing),
    "rev": moving(lambda draw, shape: functools.partial(lax.rev, dimensions=draw.some(len(shape), 1))),
    "split": moving(lambda draw, shape: lambda x: lax.split(x, [shape[-1] // 2, -(-shape[-1] // 2)], len(shape) - 1)),
    "unstack": moving(lambda draw, shape: lambda x: jnp.unstack(x[:4]), least_size=1),
    "concatenate": moving(concatenate),
    "stack": moving(lambda draw, shape: lambda x: jnp.stack([x, x[::-1]], -1)),
    "tile": moving(lambda draw, shape: functools.partial(jnp.tile, reps=[draw.number(1, 3) for _ in shape])),
    "pad": moving(pad),
    "iota": moving(lambda draw, shape: lambda x: [x * lax.broadcasted_iota(t, shape, 0) for t in ("i4", "f4")]),
    "dynamic_slice": dynamic,
    "dynamic_update_slice": dynamic,
    "gather": gather,
    "scatter": scatter("set"),
    **{f"scatter-{name[:3]}": scatter(name) for name in ("add", "subtract", "multiply", "min", "max")},
    **{f"reduce_{name}": reduction(getattr(lax, f"reduce_{name}"), "iub") for name in ("and", "or", "xor")},
    **{f"reduce_{name}": reduction(getattr(lax, f"reduce_{name}"), "fiu", 1) for name in ("max", "min")},
    "reduce_sum": reduction(lax.reduce_sum, "ffiu"),
    "reduce_prod": reduction(lambda x, axes: lax.reduce_prod(1 + x / 16 if x.dtype.kind == "f" else x, axes), "fi"),
    **{name: reduction(getattr(jnp, name), "fiub", 1, many=False) for name in ("argmax", "argmin")},
    **{name: cumulative(getattr(lax, name)) for name in ("cumsum", "cumprod", "cummax", "cummin")},
    "reduce_window_sum": window(0.0, lax.add),
    "reduce_window_max": window(-np.inf, lax.max),
    "reduce_window_min": window(np.inf, lax.min),
    "dot_general": dot,
    "conv_general_dilated": convolve,
    **dict.fromkeys(["random_seed", "random_bits", "random_split", "random_fold_in"], random),
}


def test_every_rule_has_a_case():
    assert set(CASES) == set(RULES)


def check(name, seed, any_target=any_target):
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    function, arrays = CASES[name](Draw(rng))
    arguments = [draw(()) for draw in arrays]
    seen = primitives_in(jax.make_jaxpr(function)(*arguments).jaxpr)
    assert not left_to_xla(assert_as_xla(function, *arguments, target=any_target(rng), absolute=8.0))

    # Some arguments differ between runs, some between turns of the loop, and some between neither.
    runs, turns = int(rng.choice([3, 8, 13, 37])), 2
    by_run, by_turn = (
        [n == int(chosen) or rng.random() < 0.5 for n in range(len(arrays))]
        for chosen in rng.integers(len(arrays), size=2)
    )
    arguments = [draw((runs,) * a + (turns,) * b) for draw, a, b in zip(arrays, by_run, by_turn, strict=True)]

    def run(*arguments):
        return lax.map(
            lambda turn: function(*(x[turn] if b else x for x, b in zip(arguments, by_turn, strict=True))),
            np.arange(turns),
        )

    assert_as_xla(jax.vmap(run, [0 if a else None for a in by_run]), *arguments, target=any_target(rng), absolute=8.0)
    return seen


@pytest.mark.parametrize("name", CASES)
def test_a_primitive_equals_xlas(x64, name):
    seen = set().union(*(check(name, seed) for seed in range(3)))
    assert name in seen or name in (
        "log2",
        "sinpi",
        "cospi",
        "polynomial",
        "fmuladd",
        "one_minus_square",
        "unstack",
        "stack",
        "tile",
    )


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
def test_a_primitive_equals_xlas_on_a_card(x64, name):
    check(name, 3, any_card)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("function", "truth", "reach", "roundings"),
    [
        (lax.exp, np.exp, 80, 2),
        (lax.expm1, np.expm1, 80, 6),
        (lax.logistic, scipy.special.expit, 80, 3),
        (lax.tanh, np.tanh, 30, 6),
        (lambda x: lax.log(abs(x)), lambda x: np.log(abs(x)), 1e30, 3),
        (lax.log1p, np.log1p, 0.999, 3),
        (lambda x: lax.lgamma(abs(x) + 4), lambda x: scipy.special.gammaln(abs(x) + 4), 1e4, 32),
        (lambda x: lax.digamma(abs(x) + 3), lambda x: scipy.special.digamma(abs(x) + 3), 1e4, 8),
        (lax.erf, scipy.special.erf, 7, 16),
        (lax.erfc, scipy.special.erfc, 6, 64),
        (lax.erf_inv, scipy.special.erfinv, 0.99999, 64),
    ],
)
def test_functions_are_within_a_few_roundings_over_their_whole_range(x64, function, truth, reach, roundings, dtype):
    sizes = np.concatenate([np.linspace(0, reach, 5000)[1:], np.geomspace(1e-18, reach, 5000)])
    x = np.concatenate([sizes, -sizes]).astype(dtype)
    (ours,), _ = fused(function, [x])
    np.testing.assert_allclose(ours, truth(x.astype(float)), rtol=roundings * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_furthest_normal_draws_are_right_too(x64, dtype):
    x = 1 - 2.0 ** -np.arange(1, np.finfo(dtype).nmant + 2)
    (ours,), _ = fused(lax.erf_inv, [x.astype(dtype)])
    np.testing.assert_allclose(ours, scipy.special.erfcinv(1 - x), rtol=100 * np.finfo(dtype).eps)
