import json

import jax
import numpy as np
import pytest
from click.testing import CliRunner

import dnfsim as dnf
from dnfsim.cli.main import main
from dnfsim.formats.cosivina.reader import CLASSES
from tests.conftest import SHARED
from tests.cosivina_reference import Simulator, document, random_document

FOLDERS = sorted(SHARED.glob("reference/cosivina/*/*/expected.npz"))
ROW = {"size": [1, 20]}
FLAGS = {"circular": 1, "normalized": 1, "cutoffFactor": 2}
BUMP = ROW | {"sigma": 2, "amplitude": 7, "position": 8.3, "circular": 1, "normalized": 0}
FIELD = ("u", "NeuralField", ROW | {"tau": 5, "h": -4, "beta": 1}, "cue", "pulse", "lateral", "gain")
OTHERS = [
    ("cue", "GaussStimulus1D", BUMP),
    ("pulse", "TimedGaussStimulus1D", BUMP | {"position": 15.2, "amplitude": 3, "onTimes": [3, 12]}),
    (
        "lateral",
        "LateralInteractions1D",
        ROW | FLAGS | {"sigmaExc": 1.7, "amplitudeExc": 6, "sigmaInh": 2.2, "amplitudeInh": 3, "amplitudeGlobal": -0.1},
        "u",
    ),
    ("gain", "ScaleInput", ROW | {"amplitude": 0.5}, "u"),
]
SMALL = document(FIELD, *OTHERS)


@pytest.fixture
def load(tmp_path):
    def from_document(content):
        (tmp_path / "model.json").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return dnf.load(tmp_path / "model.json")

    return from_document


def test_all_reference_folders_are_found(shared):
    assert len(FOLDERS) >= 17


@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [(["--x64", "--backend=fused"], 1e-9), (["--x64", "--backend=xla"], 1e-9), (["--backend=fused"], 1e-3)],
    ids=["float64", "float64 on XLA", "float32"],
)
@pytest.mark.parametrize("expected", FOLDERS or [SHARED / "none"], ids=lambda path: path.parent.name)
def test_run_matches_cosivina(shared, expected, flags, tolerance, tmp_path):
    truth, overrides = np.load(expected), expected.with_name("overrides.json")
    arguments = ["run", str(expected.with_name("architecture.json")), "--out", str(tmp_path / "run.npz"), *flags]
    arguments += ["--steps", str(truth["steps"][-1]), "--save-at", ",".join(map(str, truth["steps"]))]
    arguments += [f"--record={name}" for name in truth if name != "steps"]
    if overrides.exists():
        arguments += [f"--set={o['label']}.{o['param']}={o['value']}" for o in json.loads(overrides.read_text())]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    ours = np.load(tmp_path / "run.npz")
    assert set(ours) == set(truth)
    for name in truth:
        assert ours[name].shape == truth[name].shape
        np.testing.assert_allclose(ours[name], truth[name], rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("expected", FOLDERS or [SHARED / "none"], ids=lambda path: path.parent.name)
def test_every_lane_of_a_sweep_matches_cosivina(shared, x64, expected):
    truth, overrides = np.load(expected), expected.with_name("overrides.json")
    changes = json.loads(overrides.read_text()) if overrides.exists() else []
    model = dnf.load(expected.with_name("architecture.json")).set(
        {f"{o['label']}.{o['param']}": o["value"] for o in changes}
    )
    names, times = [name for name in truth if name != "steps"], truth["steps"] * model.deltaT
    levels = {path: [value] * 5 for path, value in model.parameters().items() if path.endswith(".h")}
    runs = dnf.sweep(model, {}, times[-1], conditions=levels, record=names, times=times, chunk_size=5, backend="fused")
    for name in names:
        np.testing.assert_allclose(runs[name], np.stack([truth[name]] * 5), rtol=0, atol=1e-9, err_msg=name)


def test_random_architectures_have_every_class():
    assert {e["class"] for e in random_document(0)["simulator"]["elements"]} | {"NormalNoise"} == set(CLASSES)


@pytest.mark.parametrize(("seed", "double"), [(0, True), (1, True), (2, True), (3, True), (5, False), (6, False)])
def test_random_architectures_match_a_numpy_interpreter(load, seed, double):
    truth = {name: v for name, v in Simulator(random_document(seed)).run(12).items() if "FastFourier" not in name}
    with jax.enable_x64(double):
        model = load(random_document(seed))
        run = dnf.simulate(model, 12 * model.deltaT, record=list(truth))
    for name, values in truth.items():
        tolerance = (1e-10 if double else 1e-4) * max(1, np.nanmax(np.abs(values), initial=0))
        np.testing.assert_allclose(run[name], values, rtol=0, atol=tolerance, err_msg=name)


def test_window_edges_follow_a_running_float64_sum_in_float32_too(load):
    windows = [[k / 10] * 2 for k in range(1, 60)]
    architecture = document(("s", "TimedBoost", {"amplitude": 1, "onTimes": windows}), deltaT=0.1)
    model = load(architecture)
    t = np.cumsum(np.full(60, 0.1))
    expected = [0, *(any(a <= now <= b for a, b in windows) for now in t)]
    assert 3 < sum(expected) < 50
    assert dnf.simulate(model, 6, record="s")["s"].ravel().tolist() == expected


@pytest.mark.parametrize("order", [[FIELD, *OTHERS], [*OTHERS, FIELD]], ids=["field first", "field last"])
def test_a_parameter_changed_mid_run(x64, load, order):
    model, peer = load(document(*order)), Simulator(document(*order))
    start = dnf.simulate(model, 2).final
    peer.run(2)
    changes = {
        "u.h": -3,
        "cue.position": 9.5,
        "lateral.sigmaExc": 3.1,
        "pulse.amplitude": 5,
        "lateral.amplitudeGlobal": -0.4,
    }
    for path, value in (
        changes | {"gain.amplitude": 2, "pulse.onTimes": [0, 1], "u.beta": 3, "lateral.amplitudeInh": 0}
    ).items():
        model = model.set({path: value})
        peer.set(*path.split("."), value)
        run = dnf.simulate(model, 2, start=start)
        np.testing.assert_allclose(run["u/activation"], peer.run(2)["u/activation"], rtol=0, atol=1e-12, err_msg=path)
        start = run.final


def test_a_sweep_over_a_width_equals_separate_runs(x64, load):
    widths = [0, 0.5, 2.3, 2.5, 2.51, 9]
    swept = dnf.sweep(load(SMALL), {"lateral.sigmaExc": widths}, 30, measure="u")["u"]
    for width, ours in zip(widths, swept, strict=True):
        peer = Simulator(SMALL)
        peer.elements["lateral"]["param"]["sigmaExc"] = width
        np.testing.assert_allclose(ours, peer.run(30)["u/activation"][-1], atol=1e-11)


def test_gradients_match_finite_differences_and_a_fit_recovers_a_width(x64, load):
    model = load(SMALL)
    loss = jax.jit(lambda m: (dnf.simulate(m, 20, measure="u")["u"] ** 2).mean())
    gradient = jax.grad(loss)(model)
    for path, value in model.parameters().items():
        if not path.endswith("onTimes"):
            up, down = (float(loss(model.set({path: value + step}))) for step in (1e-6, -1e-6))
            assert float(gradient.get(path)) == pytest.approx((up - down) / 2e-6, rel=1e-5, abs=1e-7), path
    seen = dnf.Observations({"u": dnf.simulate(model.set({"lateral.sigmaExc": 1.1}), 20, measure="u")["u"]}, 20)
    assert dnf.fit(model, seen, {"lateral.sigmaExc": (0.5, 4)}).estimates["lateral.sigmaExc"] == pytest.approx(
        1.1, abs=1e-4
    )


@pytest.mark.parametrize("dt", [0.25, 1, 4])
def test_noise_has_the_specified_scaling(load, dt):
    size = {"size": [100, 400]}
    noise = ("noise", "NormalNoise", size | {"amplitude": 3})
    model = load(document(noise, ("u", "NeuralField", size | {"tau": 20}, "noise"), deltaT=dt))
    run = dnf.simulate(model, 2 * dt, record=["noise", "u"])
    assert (run["noise"][0] == 0).all()
    assert float(run["noise"][1].std()) == pytest.approx(3 / dt**0.5, rel=0.015)
    assert float(run["u"][1].std()) == pytest.approx(3 * dt**0.5 / 20, rel=0.015)
    assert abs(np.corrcoef(run["noise"][1].ravel(), run["noise"][2].ravel())[0, 1]) < 0.02
    native = dnf.simulate(dnf.to_network(model), 1, dt=0.5, measure="u")["u"]
    assert float(native.std()) == pytest.approx(3 * (0.5 * (1 + 0.975**2)) ** 0.5 / 20, rel=0.015)


def test_sizes_are_inferred_from_the_inputs(load):
    boost, scale = ("b", "BoostStimulus", {"amplitude": 2}), ("scale", "ScaleInput", ROW | {"amplitude": 3}, "b")
    model = load(document(boost, scale, ("total", "SumDimension", {"size": [1, 1], "sumDimensions": 2}, "scale")))
    assert dnf.simulate(model, 1, record="total")["total"].ravel().tolist() == [0, 6]


def test_as_a_network_it_is_forward_euler_and_runs_under_any_solver(x64, load):
    model = load(document(*OTHERS, FIELD, deltaT=0.5, tZero=-2))  # in this order cosivina, too, is forward Euler
    network = dnf.to_network(model)
    assert isinstance(network.parts["u"], dnf.Field)
    np.testing.assert_allclose(
        dnf.simulate(network, 20, dt=0.5)["u"], dnf.simulate(model, 20)["u/activation"][:, 0], atol=1e-11
    )
    fine, adaptive = (
        dnf.simulate(network, 20, dt=0.02, solver=solver, measure="u")["u"] for solver in ("heun", "tsit5")
    )
    np.testing.assert_allclose(fine, adaptive, atol=1e-3)


@pytest.mark.parametrize(
    "name", ["three_layer_trace", "nodes_gating", "ridge_2d_mixed", "hebbian_weights", "diagonal_transform"]
)
def test_as_a_network_it_differs_from_cosivina_only_by_the_update_order(shared, name):
    model = dnf.load(shared / "reference/cosivina/cases" / name / "architecture.json")
    ordered, together = dnf.simulate(model, 60), dnf.simulate(dnf.to_network(model), 60, dt=model.deltaT)
    for key, values in ordered.values.items():
        difference = np.abs(values.squeeze() - together[key.rpartition("/")[0]])
        assert difference.mean() < 0.03 * max(np.ptp(values), 1), key


def test_a_running_sum_through_a_delay_becomes_an_integrator(load):
    model = load(document(("b", "BoostStimulus", {"amplitude": 2}), ("sum", "SumInputs", {}, "b", "sum"), deltaT=2))
    assert dnf.simulate(model, 6, record="sum")["sum"].ravel().tolist() == [0, 2, 4, 6]
    assert dnf.simulate(dnf.to_network(model), 3)["sum"].tolist() == [0, 1, 2, 3]


def test_an_infinite_cutoff_is_no_cutoff(load):
    kernels = [(str(c), "GaussKernel1D", ROW | {"amplitude": 1, "cutoffFactor": c}, "cue") for c in ("_Inf_", 99)]
    run = dnf.simulate(load(document(OTHERS[0], *kernels)), 1, measure=["_Inf_", "99"])
    np.testing.assert_allclose(run["_Inf_"], run["99"], equal_nan=False)


def test_a_byte_order_mark_crlf_and_jsonlabs_spellings_change_nothing(load):
    text = json.dumps(SMALL, indent=1).replace("\n", "\r\n").replace('"circular": 1', '"circular": true')
    text = text.replace('"input": []', '"input": {"_ArrayType_": "double", "_ArraySize_": [0, 0], "_ArrayData_": null}')
    np.testing.assert_array_equal(
        *(dnf.simulate(load(c), 9)["u/activation"] for c in (SMALL, text.encode("utf-8-sig")))
    )
    always = load(document(("s", "TimedBoost", {"amplitude": 1, "onTimes": ["-_Inf_", "_Inf_"]})))
    assert dnf.simulate(always, 2, record="s")["s"].ravel().tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (document(("eye", "ImageLoader", {})), "'eye' has the class 'ImageLoader', which is not supported"),
        (document(FIELD, *OTHERS[1:]), "NeuralField 'u': its input 'cue' is not an element"),
        (document(FIELD, *OTHERS, OTHERS[0]), "label 'cue' is used twice"),
        (document(OTHERS[0], ("s", "Sigmoid", ROW, "cue/activation")), "Sigmoid 's'.*no component 'activation'"),
        (document(("s", "ScaleInput", ROW)), "ScaleInput 's': it has 0 inputs"),
        (document(OTHERS[0], ("u", "NeuralField", {"size": [1, 9]}, "cue")), r"NeuralField 'u'.*\[1, 20\].*\[1, 9\]"),
        (document(("u", "NeuralField", {"tau": "slow"})), "NeuralField 'u': tau is 'slow'"),
        (document(("u", "NeuralField", {"tau": None})), "NeuralField 'u': tau has 0 values"),
        (document(("u", "NeuralField", {"size": []})), "NeuralField 'u': size is"),
        (document(("u", "NeuralField", {"tau": 0})), "u.tau is 0"),
        (document(("u", "NeuralField", {"size": [0, 4]})), "NeuralField 'u': size"),
        (document(("huge", "NeuralField", {"size": [10**6, 10**6]})), "GB.*'huge/"),
        (
            document(
                ("s", "Sigmoid", ROW, "late"),
                ("total", "SumAllDimensions", ROW, "s"),
                ("late", "ScaleInput", ROW, "total/fullSum"),
            ),
            "'total' reads 's', whose size is",
        ),
        (
            document(("t", "SumAllDimensions", ROW, "k"), ("k", "ShiftInput", ROW | {"fillValue": 1}, "t/fullSum")),
            "'t' reads 'k', whose size is",
        ),
        (document(("s", "BoostStimulus", {}), deltaT=0), "deltaT is 0"),
        (json.dumps(SMALL).replace('"sigmaExc":', '"sigmaExc"').encode(), "malformed at line 1.*'lateral'"),
        (b"[1, 2]", "no cosivina architecture"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_faulty_file_gets_an_error_that_names_the_element(load, content, message):
    with pytest.raises(dnf.ModelError, match=f"model.json: .*{message}"):
        load(content)
