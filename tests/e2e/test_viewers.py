"""The formats that are for other viewers, each read by that viewer's own code."""
import json
import os
import pathlib
import subprocess

import pytest

from browser import start_chromium
from described_recording import with_stalls
from harness import ROOT, wait_until
from outputs import AWKWARD, report
from recording_file import two_phases


@pytest.fixture(scope="module")
def modules():
    return pathlib.Path(subprocess.check_output([ROOT / "tests/web/install"], text=True).strip())


@pytest.fixture(scope="module")
def chromium():
    driver = start_chromium()
    yield driver
    driver.quit()


def test_speedscope(chromium, modules, tmp_path):
    text = report(two_phases(tmp_path / "phases.unspool"), "-f", "speedscope")
    # As speedscope's own command hands it a file.
    loader = tmp_path / "load.js"
    loader.write_text(f"speedscope.loadFileFromBase64('a.speedscope.json', btoa({json.dumps(text)}))")
    index = modules / "speedscope/dist/release/index.html"
    chromium.get(f"{index.as_uri()}#localProfilePath={loader}&view=sandwich")

    def shown():
        return " ".join(chromium.find_element("css selector", "body").text.split())

    wait_until(lambda: "Lexer:Next ()" in shown())
    assert "app (main thread 100) (1/2)" in shown()
    assert "100 (50%) 25 (13%) parse" in shown() and "200 (100%) 0 (<0.01%) main" in shown()


def test_the_firefox_profiler(modules, public_path, spawn):
    """Its command-line client loads a profile with the code of the web application."""
    name, path = "App:Load " + AWKWARD[0], public_path / "app.firefox.json"
    report(with_stalls(public_path / "stalls.unspool", name), "-o", path)
    client = ["node", modules / "@firefox-devtools/profiler-cli/dist/profiler-cli.js"]
    environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": str(public_path), "PROFILER_CLI_NO_SYMBOLICATE": "1"}
    # Its "load" command would start this too, but gives it only half a second.
    daemon = spawn(*client, "--daemon", path, "--session", "test", env=environment)

    def ask(*words):
        assert daemon.poll() is None
        result = subprocess.run([*client, *words, "--session", "test", "--json"], env=environment, text=True,
                                capture_output=True, timeout=120)
        return result.returncode == 0 and json.loads(result.stdout)

    wait_until((public_path / "test.json").exists, timeout=120)
    threads = wait_until(lambda: ask("profile", "info"), timeout=120)["processes"][0]["threads"]
    assert {(thread["name"], thread["tid"]) for thread in threads} == {("app", 100), ("auditor", 101)}
    main = next(thread["threadHandle"] for thread in threads if thread["tid"] == 100)
    samples = ask("thread", "samples", "--thread", main)
    totals = {row["name"]: row["totalSamples"] for row in samples["topFunctionsByTotal"]}
    assert totals["main"] == 400 and totals[name] == 60 and totals["Bank:Pay ()"] == 40
    assert {row["name"]: row["samples"] for row in samples["categoryBreakdown"]["categories"]} == \
        {"Managed": 75, "Waiting": 325}
    markers = ask("thread", "markers", "--list", "--thread", main)["flatMarkers"]
    assert [(marker["label"], round(marker["start"]), round(marker["duration"])) for marker in markers] == \
        [(f"cpu: {name}", 1000, 600), ("lock: Bank:Pay ()", 3600, 400)]


def test_chromes_trace_viewer(modules, tmp_path):
    name, path = "App:Load " + AWKWARD[0], tmp_path / "app.trace.json"
    report(with_stalls(tmp_path / "stalls.unspool", name), "-o", path)
    trace = json.loads(subprocess.check_output(["node", ROOT / "tests/web/read_trace.mjs", modules, path], timeout=120))
    assert set(trace["threads"]) == {"app", "auditor"}
    slices, stalls = trace["threads"]["app"], trace["stalls"]
    assert slices[0] == ["main", "native", 0, 4000] and [name, "managed", 1000, 600] in slices
    assert sum(duration for title, _, _, duration in slices if title == "[poll]") == 2850
    assert stalls == [["Stall: cpu", "stall", 1000, 600], ["Stall: lock", "stall", 3600, 400]]
