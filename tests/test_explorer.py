"""The live page, in headless Chromium."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

import dnfsim as dnf
from dnfsim.explorer.live import Live
from tests.cosivina_reference import document
from tests.models import chain, runaway, small_field
from tests.test_cosivina import FIELD, OTHERS

QUIET = ["--no-first-run", "--disable-gpu", "--disable-quic", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]
HOSTILE = "$$<img src=x onerror=alert(1)>$$"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if not program and not os.environ.get("CI"):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog) or dialog.dismiss())
    page.on("request", lambda r: re.match(r"data:|http://127\.0\.0\.1:", r.url) or faults.append(r.url))
    expect.set_options(timeout=60_000)
    yield page
    page.close()
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def wait_for_time(page, test):
    clock = "Bokeh.documents[0].get_model_by_name('clock').data.time[0].slice(5)"
    page.wait_for_function(f"Number({clock}) {test}", timeout=60_000)


def drawn(page, column):
    sources = "[...Bokeh.documents[0].all_models].filter(m => m.type == 'ColumnDataSource').map(m => m.data)"
    return page.evaluate(f"Array.from({sources}.findLast(d => '{column}' in d)['{column}'])")


def test_a_session_of_tuning(page, tmp_path, compilations):
    (tmp_path / "m.dnf").write_text("earlier work")
    with dnf.explore(small_field(), out=tmp_path / "m.dnf") as explorer:
        page.set_content(explorer._repr_html_())
        expect(page.frame_locator("iframe").get_by_alt_text("architecture")).to_be_visible()
        page.goto(explorer.url)
        compilations.clear()
        press(page, "Play")
        wait_for_time(page, "> 10")
        page.get_by_placeholder("Search").fill("CUE ampl")
        expect(page.locator(".parameter:visible")).to_have_count(1)
        page.locator(".parameter:visible .noUi-handle").press("ArrowRight")
        expect(page.locator(".parameter:visible input")).not_to_have_value("6")
        page.locator(".parameter:visible input").fill("40")
        page.keyboard.press("Enter")
        press(page, "Pause")
        press(page, "Reset")
        wait_for_time(page, "== 0")
        for step in (1, 2):
            press(page, "Step")
            wait_for_time(page, f"== {step}")
        assert compilations == []
        expected = dnf.simulate(small_field().set({"cue.amplitude": 40}), 2)["u"][-1]
        np.testing.assert_allclose(drawn(page, "activation"), expected, atol=1e-5)

        page.get_by_placeholder("Search").fill("u.tau")
        expect(page.locator(".parameter:visible input")).to_have_value("10")
        page.locator(".parameter:visible input").fill("0.1")
        page.keyboard.press("Enter")
        expect(page.locator(".message")).to_contain_text("too large for u.tau")
        press(page, "Save")
        expect(page.locator(".message")).to_contain_text("m-2.dnf")
    saved = dnf.load(tmp_path / "m-2.dnf")
    assert (saved.get("cue.amplitude"), saved.get("u.tau"), explorer.model.get("cue.amplitude")) == (40, 10, 40)
    assert (tmp_path / "m.dnf").read_text() == "earlier work"


def test_every_kind_of_view_shows_and_labels_stay_text(page):
    words, x = dnf.Categories(HOSTILE, [HOSTILE, "b"]), dnf.Axis(r"\(x\)", 9, unit=HOSTILE)
    parts = {
        HOSTILE: dnf.Pool(words, bias=0.1),
        "node": dnf.Node(),
        "sheet": dnf.Field((words, x)),
        "line": dnf.Field(x),
    }
    with dnf.explore(dnf.Network(parts), title=HOSTILE) as explorer:
        page.goto(explorer.url)
        press(page, "Step")
        wait_for_time(page, "== 1")
        expect(page.get_by_text(f"{HOSTILE}.bias", exact=True)).to_be_visible()
        expect(page.locator(".bk-Figure")).to_have_count(4)
        assert drawn(page, "label") == [HOSTILE, "b"]
        assert page.locator("img").count() == 1
        assert page.locator("mjx-container").count() == 0


def test_a_run_that_diverges_stops_and_says_so(page):
    with dnf.explore(runaway().set({"u.self_excitation": 1e4})) as explorer:
        page.goto(explorer.url)
        press(page, "Play")
        expect(page.locator(".message")).to_contain_text("diverged")
        expect(page.get_by_role("button", name="Play")).to_be_visible()


def test_the_command_answers_only_its_own_page_and_ends_on_ctrl_c(tmp_path):
    dnf.save(chain(s=dnf.Boost(), u=dnf.Node()), tmp_path / "m.dnf")
    # A job in the background inherits an ignored Ctrl-C.
    start = "import runpy, signal as s; s.signal(s.SIGINT, s.default_int_handler); runpy.run_module('dnfsim')"
    command = [sys.executable, "-c", start, "explore", "m.dnf", "--no-browser", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=-1, stderr=-1, text=True) as process:
        try:
            url = next(line for line in process.stderr if "http://127.0.0.1:" in line).split()[-1]
            origin, fetch = url.rsplit("/", 2)[0], urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            token = re.search(r'"token":"([^"]+)"', fetch(url).read().decode())[1]
            with pytest.raises(urllib.error.HTTPError, match="404"):
                fetch(origin)

            async def first_message(origin, token):
                request = HTTPRequest(f"ws{url[4:]}ws", headers={"Origin": origin})
                return await (await websocket_connect(request, subprotocols=["bokeh", token])).read_message()

            def answer(*arguments):
                with ThreadPoolExecutor() as pool:  # the browser's driver has this thread's event loop
                    return pool.submit(asyncio.run, first_message(*arguments)).result()

            assert "ACK" in answer(origin, token)
            assert answer(origin, token[:-4] + "AAAA") is None
            with pytest.raises(HTTPClientError, match="403"):
                answer("http://127.0.0.1:1", token)
        finally:
            process.send_signal(signal.SIGINT)
        assert url in process.stdout.read()
    assert process.returncode == 0


@pytest.mark.parametrize("name", ["cosivina", "noisy", "letters"])
def test_stepping_live_equals_one_simulation(name, tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(document(FIELD, *OTHERS, deltaT=0.5, tZero=1)))
    model = {
        "cosivina": lambda: dnf.load(tmp_path / "m.json"),
        "noisy": lambda: small_field(noise=dnf.Noise(1.0)),
        "letters": lambda: dnf.letter_word_model("AB", lexicon=["ab", "ba"]),
    }[name]()
    live = Live(model, 3)
    live.advance(7)
    whole = dnf.simulate(model, 7 * model.clock()[1], seed=3)
    assert live.time == whole.times[-1]
    for signal_name in live.shown:
        np.testing.assert_allclose(live.run[signal_name], whole[signal_name][-1], atol=1e-4)
    for path in live.adjustable():
        low, high, step = live.scale(path)
        assert low < high and step > 0 and (low <= live.value(path) <= high or np.isinf(live.value(path)))
