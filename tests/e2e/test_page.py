"""The HTML page, and speedscope's file, in a real browser."""
import json
import pathlib
import subprocess

import pytest
from selenium.webdriver import Keys

from browser import Page, start_chromium
from harness import ROOT, unspool, wait_until
from recording_file import Recording, two_phases


@pytest.fixture(scope="module")
def chromium():
    driver = start_chromium()
    yield driver
    driver.quit()


@pytest.fixture
def open_page(chromium, tmp_path):
    def open_report(*arguments, **options):
        unspool("report", *arguments, "-o", tmp_path / "page.html", **options)
        return Page(chromium, tmp_path / "page.html")
    return open_report


@pytest.fixture
def page(open_page, tmp_path):
    return open_page(two_phases(tmp_path / "phases.unspool"))


def test_zoom_and_search(page):
    assert page.text("#title") == "app --build" and page.text("#facts").startswith("250 samples in 2.00 s")
    page.point(page.box_at(0.9, 3))
    assert page.text("#tooltip").startswith("hash 50 samples, 20.0%, 500 ms")
    page.point(page.box_at(0.7, 3), press=True)
    assert page.text("#zoom-chip") == "parse"
    assert "100 samples, 40.0%, 1.00 s, self 10.0%" in page.text("#status")
    page.point(page.box_at(0.02, 4))
    assert page.text("#tooltip").startswith("Lexer:Next () 75 samples")
    assert page.colour_at(page.box_at(0.73, 4))[3] and not page.colour_at(page.box_at(0.77, 4))[3]
    page.click("#zoom-chip")
    plain = page.colour_at(page.box_at(0.95, 3))
    for query, matched in (("next (", "30.0% matched (75 samples)"), ("^(main|parse)$", "80.0%"),
                           ("[", "No match"), ('"has"', "No match"), ("hash", "20.0%")):
        page.press("/")
        page.press(query, Keys.ENTER)
        assert page.text("#matched").startswith(matched)
    assert page.colour_at(page.box_at(0.95, 3)) != plain
    page.press("n")
    assert page.text("#status").startswith("hash · 50 samples")
    page.press(Keys.ESCAPE)
    assert not page.text("#matched") and page.colour_at(page.box_at(0.95, 3)) == plain


def test_keyboard_inverted_view_and_table(page):
    page.press(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.RIGHT, Keys.ENTER)
    assert page.text("#zoom-chip") == "hash"
    page.press(Keys.BACKSPACE)
    assert page.text("#zoom-chip") == "start"
    page.press("2", Keys.DOWN, Keys.RIGHT)
    assert page.text("#status").startswith("Lexer:Next () · 75 samples")
    page.press(Keys.DOWN)
    assert page.text("#status").startswith("parse · 75 samples")
    page.press("3")
    assert page.table()[:4] == [("inlined_put", "100", "100"), ("Lexer:Next ()", "75", "75"),
                                ("hash", "50", "50"), ("parse", "25", "100")]
    page.click("[data-order=total]")
    assert page.table()[0] == ("main", "0", "200")
    page.click("tbody button")
    assert page.text("#matched").startswith("80.0%") and page.find("#flame").is_displayed()
    page.find("#grouping").send_keys("Threads merged")
    page.point(page.box_at(0.9, 1))
    assert page.text("#tooltip").startswith("start 50 samples")


def test_timeline(page):
    assert page.colour_at(page.time_at(0.1, 1)) != page.colour_at(page.time_at(0.6, 1))
    page.point(page.time_at(0.75), page.time_at(0.6), page.time_at(0.4), press=True)
    page.press("3")
    assert page.table() == [("inlined_put", "50", "50"), ("Lexer:Next ()", "15", "15"), ("parse", "5", "20"),
                            ("main", "0", "70"), ("emit", "0", "50")]
    page.point(page.time_at(-0.1, 1), press=True)
    assert page.text("#thread-chip") == "worker" and page.text("#empty")
    page.click("#range-chip")
    assert page.table() == [("hash", "50", "50"), ("start", "0", "50")]
    page.find("#lanes").send_keys(Keys.UP, Keys.RIGHT, Keys.RIGHT, Keys.SHIFT, Keys.RIGHT)
    assert page.text("#range-chip") == "0.040 – 0.280 s" and ("main", "0", "24") in page.table()


def test_a_click_selects_a_stall_and_the_split_follows(open_page, tmp_path):
    recording = Recording(wall=True)
    other, main = recording.thread("aide", 101), recording.thread("app", 100, main=True)
    for tick in range(400):
        work = ["App:Tick ()"] if tick % 20 == 0 else ["poll", "[poll]"]
        if 100 <= tick < 150:
            work = ["App:Load ()"] if tick < 140 else ["App:Load ()", "mini_method_compile"]
        recording.sample(tick * 10 + 5, other, ["start", "[futex]"])
        recording.sample(tick * 10 + 5, main, ["mono_main", "App:Main ()", *work])
    page = open_page(recording.save(tmp_path / "stall.unspool", 4000))
    assert len(page.driver.find_elements("css selector", "#stalls button")) == 1
    assert page.text("#stalls") == "cpu, 500 ms" and "91.6% waiting" in page.text("#split")
    page.point(page.time_at(0.3, lane=-1))
    assert page.text("#tooltip").startswith("App:Load () Stall: cpu")
    page.click("#stalls button")
    assert page.text("#thread-chip") == "app" and page.text("#range-chip") == "1.000 – 1.500 s"
    assert page.text("#split") == "80.0% managed code 20.0% JIT compilation"


def test_each_kind_of_frame_has_its_colour_in_both_themes(open_page):
    page = open_page(input="app;native;Managed_[j];inlined_[i];[futex] 1\n")
    assert page.text("#shade-legend") == "native managed inlined waiting" and not page.text("#timeline")

    def colours():
        return [page.colour_at(page.box_at(0.5, row))[:3] for row in range(2, 6)]

    light = colours()
    page.press("t")
    for native, managed, inlined, waiting in (light, colours()):
        assert [colour.index(max(colour)) for colour in (native, managed, inlined, waiting)] == [0, 1, 0, 2]
        assert inlined[1] / inlined[0] > native[1] / native[0] + 0.1
    assert max(map(sum, colours())) < min(map(sum, light))


def test_names_stay_text(open_page, tmp_path):
    name = '</script><!--<script><img src=x onerror="document.title=1">&amp;\\"'
    recording = Recording(command=name)
    recording.sample(1, recording.thread(name, 1), [name])
    page = open_page(recording.save(tmp_path / "names.unspool", 10))
    page.point(page.box_at(0.5, 2), page.box_at(0.6, 2))
    assert page.text("#title") == page.text("#tooltip div") == name and page.driver.title.startswith(name)
    page.press("3")
    assert page.table() == [(name, "1", "1")] and not page.driver.find_elements("css selector", "img")


@pytest.mark.parametrize("shape", ["wide", "deep"])
def test_drawing_100000_nodes_takes_only_what_is_visible(shape, open_page):
    if shape == "wide":
        text = "".join(f"app;a{n // 1000};b{n // 10};c{n} 1\n" for n in range(100_000))
    else:
        text = "app;" + "f;" * 99_999 + "c7 1\n"
    page = open_page(input=text)
    page.driver.execute_script("""
        const { prototype } = CanvasRenderingContext2D, { fillRect } = prototype;
        prototype.fillRect = function (...area) { window.boxes++; fillRect.apply(this, area); };""")
    for keys in (["2"], ["1"], [Keys.DOWN, Keys.DOWN, Keys.ENTER], [Keys.ESCAPE]):
        page.driver.execute_script("window.boxes = 0")
        page.press(*keys)
        assert 0 < page.driver.execute_script("return window.boxes") < 5000
    page.press("/")
    page.press('"c7"', Keys.ENTER)
    assert page.text("#matched").endswith("(1 sample)")
    if shape == "deep":
        page.driver.execute_script("document.getElementById('flame').scrollTop = 1e9")
        area = page.find("#flame").rect
        page.point((300, round(area["y"] + area["height"] - 28)))
        assert page.text("#tooltip").startswith("c7 1 sample")


def test_speedscope_reads_its_format(chromium, tmp_path):
    modules = subprocess.check_output([ROOT / "tests/web/install"], text=True)
    text = unspool("report", two_phases(tmp_path / "phases.unspool"), "-f", "speedscope").stdout
    # As speedscope's own command hands it a file.
    loader = tmp_path / "load.js"
    loader.write_text(f"speedscope.loadFileFromBase64('a.speedscope.json', btoa({json.dumps(text)}))")
    index = pathlib.Path(modules.strip()) / "speedscope/dist/release/index.html"
    chromium.get(f"{index.as_uri()}#localProfilePath={loader}&view=sandwich")

    def shown():
        return " ".join(chromium.find_element("css selector", "body").text.split())

    wait_until(lambda: "Lexer:Next ()" in shown())
    assert "app (main thread 100) (1/2)" in shown()
    assert "100 (50%) 25 (13%) parse" in shown() and "200 (100%) 0 (<0.01%) main" in shown()
