"""The classes that cosivina's published architectures seldom use, and arrays with more than rows and columns."""

import json

import jax
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.interpolate import Akima1DInterpolator

import dnfsim as dnf
from tests.cosivina_reference import Simulator, document, jsonlab

pytestmark = pytest.mark.usefixtures("quick_xla")

BOX, ROW, NODE = {"size": [3, 4, 2]}, {"size": [1, 6]}, {"size": [1, 1]}
HAT = {"amplitudeExc": 0.9, "amplitudeInh": 0.4}
HAT3 = BOX | HAT | {"sigmaExcY": 0.7, "sigmaExcX": 1.1, "sigmaExcZ": 0.5, "sigmaInhY": 1.3, "sigmaInhX": 1.7}
UNCUT = BOX | HAT | {"sigmaExc": [[0.5], [1], [1.5]], "sigmaInh": [[2.1], [1.3], [1.7]], "amplitudeGlobal": -0.02}
SHIFTED = ROW | HAT | {"sigmaExc": 0.7, "sigmaInh": 0.9, "amplitudeGlobal": -0.1, "shift": 1.3, "cutoffFactor": 1.2}
FRAMES = np.cos(np.arange(36)).round(3).reshape(3, 4, 3)


def turn(inputs, outputs, mapping):
    return {"inputSize": inputs, "outputSize": outputs, "dimensionMapping": mapping}


def read(method, *points, outside=0.2):
    return {"interpolationPoints": list(points), "method": method, "extrapValue": outside}


# In this order cosivina is forward Euler.
FLOW = [
    (
        "cue",
        "GaussStimulus3D",
        BOX | {"amplitude": 9, "positionX": 3.2, "positionZ": 1.4, "sigmaZ": 0.6, "normalized": 1},
    ),
    (
        "film",
        "CustomStimulusSequence",
        {"stimulusSize": [3, 4], "stimulusPatterns": jsonlab(FRAMES), "startTimes": [0, 1.2, 2]},
    ),
    (
        "gauss",
        "GaussKernel3D",
        BOX | {"amplitude": 0.5, "sigmaX": 1.3, "sigmaY": 0.9, "sigmaZ": 0.7, "circularY": 0},
        "v",
    ),
    ("hat", "MexicanHatKernel3D", HAT3 | {"circularX": 0, "normalized": 0}, "v"),
    ("lateral", "LateralInteractions3D", HAT3 | {"circularZ": 0, "amplitudeGlobal": -0.1}, "v"),
    ("fft", "FastFourierTransform", BOX, "v"),
    ("halved", "ScaleInput", BOX | {"amplitude": 0.5}, "fft"),
    ("inverse", "KernelInverseFFT", UNCUT, "halved"),
    ("spread", "ExpandDimension", turn([3, 4, 2], [2, 5, 3, 4], [3, 4, 1]), "v"),
    (
        "turned",
        "SumDimension",
        {"size": [4, 2, 3], "sumDimensions": 2, "dimensionOrder": [3, 1, 2], "amplitude": 0.1},
        "spread",
    ),
    ("sheet", "SumDimension", {"size": [3, 4], "sumDimensions": 2, "dimensionOrder": [2, 1]}, "turned"),
    ("line", "SumDimension", {"size": [1, 4], "sumDimensions": [1, 3], "amplitude": 0.3}, "v"),
    ("mixed", "Convolution", {"size": [3, 4], "flipInputs": 2, "shape": "same"}, "sheet", "line"),
    ("finer", "Interpolation1D", read("pchip", 0.5, 1.2, 1.9, 2.6, 3.3, 3.8), "line"),
    ("smooth", "Interpolation1D", read("spline", 1.1, 2.7, 3.5, 5.2, 5.9, 6.5, outside="extrap"), "u"),
    ("shifted", "LateralInteractionsShifted1D", SHIFTED, "u"),
    (
        "aim",
        "ScalarToGaussian",
        ROW | {"inputScale": 3, "inputOffset": 2.2, "amplitude": 2, "normalized": 1},
        "phi/state",
    ),
    ("pull", "AttractorDynamics", ROW | {"amplitude": 0.7, "zeroPosition": 2.5}, "u", "phi/state"),
    ("lfp", "LFP", {"timeSlots": 3, "interval": 0.5}, "lateral", "film"),
    ("phi", "DynamicVariable", NODE | {"tau": 2, "initialState": 0.3}, "pull/phiDot"),
    ("u", "NeuralField", ROW | {"tau": 3, "h": -1, "beta": 1}, "finer", "smooth", "shifted", "aim"),
    (
        "v",
        "NeuralField",
        BOX | {"tau": 4, "h": -2, "beta": 1},
        "cue",
        "film",
        "gauss",
        "hat",
        "lateral",
        "inverse",
        "mixed",
    ),
]
NEURON = {"tau": 2, "h": -0.5, "beta": 2, "selfExcitation": 1.5, "range": [-1, 1], "resolution": 0.4}
ALL = document(*FLOW, ("node", "SingleNodeDynamics", NEURON, "pull/phiDot", "phi/state"), deltaT=0.5, tZero=-1)
# What cosivina 1.4 gave under Octave after 8 steps: the size of each component, and its `digest`.
OCTAVE = {
    "cue/output": ((3, 4, 2), 0.310397818906),
    "film/output": ((3, 4), -0.104614431911),
    "gauss/output": ((3, 4, 2), -0.025622992039),
    "hat/output": ((3, 4, 2), -0.003194896271),
    "lateral/output": ((3, 4, 2), -0.015563583992),
    "inverse/output": ((3, 4, 2), 0.000947710196),
    "spread/output": ((2, 5, 3, 4), 0.141381278928),
    "turned/output": ((4, 2, 3), 0.037296186620),
    "sheet/output": ((3, 4), -0.013998192263),
    "mixed/output": ((3, 4), 0.013907483995),
    "finer/output": ((1, 6), -0.202271714031),
    "smooth/output": ((1, 6), 0.086959933215),
    "shifted/output": ((1, 6), -0.086734658179),
    "aim/output": ((1, 6), -0.116096053156),
    "lfp/output": ((1, 3), 1.319647319565),
    "node/output": ((1, 1), 0.649373293897),
    "lateral/fullSum": ((1, 1), 2.712911080262),
    "aim/position": ((1, 1), 2.723759601215),
    "pull/phiDot": ((1, 1), 0.048281812220),
    "pull/phiDotAll": ((1, 6), 0.463797173889),
    "lfp/flipoutput": ((1, 3), 1.318789658453),
    "node/rateOfChange": ((1, 1), 0.196030239199),
    "node/sampledRatesOfChange": ((1, 6), 0.413417440122),
    "u/activation": ((1, 6), -0.033089009340),
    "v/activation": ((3, 4, 2), 0.343729205374),
}
ENDS = ["u/activation", "v/activation", "node/output", "lfp/output"]  # all other elements feed these


def digest(values):
    """A sum in which each site has a weight of its own."""
    return values.ravel() @ np.sin(np.arange(1, values.size + 1))


@pytest.fixture
def load(tmp_path):
    def from_document(content):
        (tmp_path / "model.json").write_text(content if isinstance(content, str) else json.dumps(content))
        return dnf.load(tmp_path / "model.json")

    return from_document


@pytest.mark.parametrize(("backend", "names"), [("fused", list(OCTAVE)), ("xla", ENDS)], ids=["fused", "xla"])
def test_a_saved_copy_gives_what_octave_gave(x64, load, tmp_path, backend, names):
    dnf.save(load(ALL), tmp_path / "model.dnf")
    run = dnf.simulate(dnf.load(tmp_path / "model.dnf"), 4, measure=names, backend=backend)
    for name in names:
        shape, expected = OCTAVE[name]
        assert run[name].shape == shape, name
        assert digest(run[name]) == pytest.approx(expected, rel=0, abs=1e-11), name


def test_a_sweep_equals_separate_runs(x64, load):
    """It is large enough for symmetric kernels to get their other methods, which would lose a shift."""
    wide = {"size": [1, 64], "circular": 1, "normalized": 0}
    cue = ("cue", "GaussStimulus1D", wide | {"amplitude": 1, "position": 20, "sigma": 3})
    kernel = SHIFTED | wide | {"sigmaExc": 5, "sigmaInh": 6, "cutoffFactor": 9}
    content = document(
        cue,
        ("k", "LateralInteractionsShifted1D", kernel, "cue"),
        ("u", "NeuralField", {"size": [1, 64], "tau": 5, "h": 0, "beta": 1}, "k"),
    )
    shifts = np.linspace(-4, 4, 1024)
    swept, peer = dnf.sweep(load(content), {"k.shift": shifts}, 200, measure="k")["k"], Simulator(content)
    for row in (0, 700):
        peer.set("k", "shift", shifts[row])
        np.testing.assert_allclose(swept[row], peer.run(1)["k/output"][-1], rtol=0, atol=1e-12)


def test_gradients_match_finite_differences(x64, load):
    model = load(ALL)

    @jax.jit
    @jax.value_and_grad
    def loss(model):
        run = dnf.simulate(model, 4, measure=ENDS)
        return sum(map(digest, run.values.values()))

    _, gradient = loss(model)
    for path, value in model.parameters().items():
        if not path.endswith("startTimes"):
            direction = np.cos(np.arange(value.size)).reshape(value.shape)
            up, down = (float(loss(model.set({path: value + step * direction}))[0]) for step in (1e-6, -1e-6))
            slope = float(np.sum(gradient.get(path) * direction))
            assert slope == pytest.approx((up - down) / 2e-6, rel=1e-5, abs=1e-7), path


def test_as_a_network_it_takes_the_same_euler_steps(x64, load, tmp_path):
    model = load(document(*FLOW, deltaT=0.5, tZero=-1))
    dnf.save(dnf.to_network(model), tmp_path / "network.dnf")
    names = ["u", "v", "phi", "lfp/flipoutput"]
    ours = dnf.simulate(dnf.load(tmp_path / "network.dnf"), 4, dt=0.5, measure=names)
    imported = dnf.simulate(model, 4, measure=names)
    for name in names:
        np.testing.assert_allclose(ours[name], imported[name].squeeze(), rtol=0, atol=1e-12, err_msg=name)


def test_single_nodes_become_their_differential_equations(x64, load):
    nodes = [
        ("a", "SingleNodeDynamics", NEURON, "b", "b/h", "lift"),
        ("b", "SingleNodeDynamics", NEURON, "a/activation"),
    ]
    network = dnf.to_network(load(document(("lift", "BoostStimulus", {"amplitude": 1}), *nodes, deltaT=2)), noise=False)

    def rate(_, u):
        output = 1 / (1 + np.exp(-2 * u))
        return (-0.5 - u + 1.5 * output + [output[1] + 0.5, u[0]]) / 2

    end = solve_ivp(rate, (0, 3), [-0.5, -0.5], rtol=1e-11, atol=1e-11).y[:, -1]
    names = ["a", "b", "b/rateOfChange", "b/input"]
    run = dnf.simulate(network, 3, dt=0.001, solver="heun", measure=names)
    np.testing.assert_allclose([run[name] for name in names], [*end, rate(3, end)[1], end[0]], atol=1e-6)


@pytest.mark.parametrize("convert", [False, True])
def test_a_single_nodes_noise_is_not_divided_by_tau(load, convert):
    model = load(document(("n", "SingleNodeDynamics", {"noiseLevel": 3, "tau": 7}), deltaT=0.25))
    ends = dnf.sweep(dnf.to_network(model) if convert else model, {}, 0.25, dt=0.25, repeats=4000, measure="n")["n"]
    assert float(ends.std()) == pytest.approx(3 * 0.25**0.5, rel=0.04)


def test_stacked_fields_take_inputs_with_fewer_dimensions(x64, load):
    """Rows, columns and pages are equally many, so that a sum along the wrong ones would fit."""
    rng, cube = np.random.default_rng(0), {"size": [3, 3, 3], "tau": 2, "h": 0, "beta": 1}
    shapes = [(3, 3), (1, 3), (3, 1), (1, 1, 3), (3, 1, 3), (1, 1), (3, 3), (3, 3, 3)]
    sources = [(f"s{i}", "CustomStimulus", {"pattern": jsonlab(rng.normal(size=s))}) for i, s in enumerate(shapes)]
    fields = [(f"u{i}", "NeuralField", cube, f"s{i}", f"s{7 - i}", f"u{min(i + 1, 7)}") for i in range(8)]
    lfps = [(f"p{i}", "LFP", {"timeSlots": 2, "interval": 1}, f"u{i}", "s0") for i in range(8)]
    content = document(*sources, *fields, *lfps)
    truth = {name: values for name, values in Simulator(content).run(3).items() if name.endswith("/output")}
    run = dnf.simulate(load(content), 3, record=list(truth))
    assert run.ok
    for name, values in truth.items():
        np.testing.assert_allclose(run[name], values, rtol=0, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("convert", [False, True])
def test_schedules_move_a_bump_the_short_way_and_change_a_pattern(x64, load, convert):
    bump = ("s", "GaussStimulus1D", ROW | {"amplitude": 1, "sigma": 0})
    model = load(
        document(
            bump,
            ("c", "CustomStimulus", {"pattern": [0] * 6}),
            ("u", "DynamicVariable", ROW | {"tau": 1}, "s", "c"),
            tZero=10,
        )
    )
    later = dnf.Schedule([10, 12], [np.zeros(6), np.arange(6) * 10], stepwise=True)
    model = model.set({"s.position": dnf.Schedule([10, 12], [5, 1]), "c.pattern": later})
    total = dnf.simulate(dnf.to_network(model) if convert else model, 3, measure="u")["u"]
    np.testing.assert_allclose(total.ravel(), [1, 10, 20, 30, 41, 51], atol=1e-12)


def test_a_transform_is_recorded_as_its_complex_spectrum(x64, load):
    values = FRAMES.reshape(3, 2, 2, 3)
    model = load(
        document(("s", "CustomStimulus", {"pattern": jsonlab(values)}), ("f", "FastFourierTransform", {}, "s"))
    )
    np.testing.assert_allclose(dnf.simulate(model, 1, record="f")["f"][1], np.fft.fftn(values), atol=1e-12)


def test_lfp_samples_when_the_running_sum_is_a_multiple_in_float32_too(load):
    ramp = [("b", "BoostStimulus", {"amplitude": 1}), ("step", "SumInputs", {}, "step", "b")]
    lfps = [(str(i), "LFP", {"timeSlots": 5, "interval": interval}, "step") for i, interval in enumerate((0.3, 0.5, 1))]
    run = dnf.simulate(load(document(*ramp, *lfps, deltaT=0.1)), 6, measure=["0", "1", "2"])
    steps = [[int(step) for step in run[name].ravel() if step == step] for name in "012"]
    assert steps == [[45, 15, 12, 9, 6], [45, 15, 10, 5], []]  # from Octave


def test_the_methods_of_interpolation_that_only_matlab_has(x64, load):
    sites, points, bumpy = np.arange(1, 8), [0.5, 1.3, 2.5, 4.4, 6.9, 7], [0, 0, 0, 2, 1, 1, 5]
    model = load(
        document(
            ("bumpy", "CustomStimulus", {"pattern": bumpy}),
            ("square", "CustomStimulus", {"pattern": np.outer(sites**2, [1, 2]).tolist()}),
            ("akima", "Interpolation1D", read("makima", *points, outside="_NaN_"), "bumpy"),
            ("keys", "Interpolation1D", read("v5cubic", *points, outside="extrap"), "square"),
        )
    )
    run = dnf.simulate(model, 1, measure=["akima", "keys"])
    np.testing.assert_allclose(run["akima"], [Akima1DInterpolator(sites, bumpy, method="makima")(points)], atol=1e-12)
    np.testing.assert_allclose(run["keys"], np.outer(np.square(points), [1, 2]), atol=1e-12)  # exact for a parabola


def test_a_normalised_bump_far_from_every_site_survives_float32(load):
    far = ROW | {"amplitude": 1, "circular": 0, "normalized": 1}
    bumps = [(str(place), "GaussStimulus1D", far | {"position": place}) for place in (30, 50)]
    run = dnf.simulate(load(document(*bumps)), 1, measure=["30", "50"])
    np.testing.assert_allclose([run["30"][0], run["50"][0]], [np.eye(6)[-1], np.zeros(6)], atol=1e-6)


@pytest.mark.parametrize(("nothing", "order"), [("null", "F"), ("[]", "C")], ids=["JSONlab 1.1", "JSONlab 2"])
def test_an_array_is_read_in_the_order_of_the_jsonlab_that_wrote_it(load, nothing, order):
    packed = jsonlab(FRAMES) | {"_ArrayData_": FRAMES.ravel(order).tolist()}
    text = json.dumps(document(("s", "CustomStimulus", {"pattern": packed})), indent="\t")
    np.testing.assert_array_equal(load(text.replace('"input": []', f'"input": {nothing}')).get("s.pattern"), FRAMES)


@pytest.mark.parametrize(
    ("element", "message"),
    [
        (("HebbianConnection", {}), "not supported.*HebbianMemory"),
        (("MobileRobotArena", {}), "not supported.*robots"),
        (("GaussKernel2D", {"size": [3, 4]}, "box"), r"\[3, 4, 2\].*at most 2 dimensions"),
        (("GaussKernel3D", {"size": [4, 3, 2]}, "box"), "needs its own size"),
        (("NeuralField", {"size": [4, 2]}, "box"), "does not fit"),
        (("ExpandDimension", turn([1, 6], [6, 5], [1, 2]), "row"), r"dimensionMapping is \[1, 2\]"),
        (("ExpandDimension", turn([1, 5], [6, 5], [1, 2]), "row"), "needs its inputSize"),
        (("SumDimension", {"size": [3, 4], "sumDimensions": 3, "dimensionOrder": [2, 2]}, "box"), "dimensionOrder"),
        (("KernelInverseFFT", BOX, "box"), "no spectrum"),
        (("Sigmoid", BOX, "fft"), "'fft' gives a spectrum"),
        (("SumInputs", BOX, "fft", "box"), "'fft' gives a spectrum"),
        (("KernelFFT", BOX | {"sigmaExc": [1, 2]}, "box"), "one width for each axis"),
        (("Convolution", {"shape": "ful"}, "row", "row"), "Did you mean 'full'"),
        (("Convolution", {"shape": 1}, "row", "row"), "must be a word"),
        (("Interpolation1D", read("splin", 1), "row"), "Did you mean 'spline'"),
        (("ScalarToGaussian", ROW, "row"), "needs one number"),
        (("SingleNodeDynamics", {"range": [1, -1]}), "range is"),
        (("LFP", {"interval": 0}), "interval is 0"),
        (("CustomStimulusSequence", {"stimulusPatterns": [1, 2], "startTimes": [1, 2]}), "each of 2 startTimes"),
        (("CustomStimulus", {"pattern": jsonlab(FRAMES) | {"_ArraySize_": [3, 4, 2]}}), "pattern is"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_faulty_element_is_named(load, element, message):
    sources = [("box", "NeuralField", BOX), ("row", "NeuralField", ROW), ("fft", "FastFourierTransform", BOX, "box")]
    with pytest.raises(dnf.ModelError, match=f"'e'.*{message}"):
        load(document(*sources, ("e", *element)))
