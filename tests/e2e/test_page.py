"""The HTML page, in real browsers."""
import random
import re

import pytest
from selenium.webdriver import Keys

import tools
from browser import Page, start_chromium, start_firefox
from described_recording import DescribedRecording, before_and_after_a_fix, random_recording, with_stalls
from harness import unspool, wait_until
from outputs import flat_rows, report
from recording_file import Recording, two_phases

# These depend most on the browser. Firefox runs the others in the longer stages.
IN_FIREFOX = ("zoom_and_search", "address", "timeline", "copy", "narrow")


def pytest_generate_tests(metafunc):
    in_both = tools.ALL_VERSIONS or any(word in metafunc.function.__name__ for word in IN_FIREFOX)
    metafunc.parametrize("browser", ["chromium", "firefox"] if in_both else ["chromium"])


@pytest.fixture(scope="module")
def drivers():
    started = {}
    yield started
    for driver in started.values():
        driver.quit()


@pytest.fixture
def open_page(browser, drivers, tmp_path):
    if browser not in drivers:
        drivers[browser] = start_chromium() if browser == "chromium" else start_firefox()

    def open_report(*arguments, command="report", **options):
        unspool(command, *arguments, "-o", tmp_path / "page.html", **options)
        return Page(drivers[browser], tmp_path / "page.html")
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
    page.click("#table tbody button")
    assert page.text("#matched").startswith("80.0%") and page.find("#flame").is_displayed()
    page.choose("#grouping", "merged")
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


def test_the_address_holds_the_view(page):
    page.point(page.box_at(0.7, 3), press=True)
    page.point(page.time_at(0.1), page.time_at(0.2), page.time_at(0.4), press=True)
    page.point(page.time_at(-0.1, 0), press=True)
    page.press("/")
    page.press("next", Keys.ENTER)

    def view():
        return [page.text(part) for part in ("#zoom-chip", "#range-chip", "#thread-chip", "#matched")]

    whole = view()
    assert whole[0] == "parse" and whole[1].startswith("0.") and whole[2] == "app" and "45 samples" in whole[3]
    address = page.driver.current_url
    page.press("3")
    table_address = page.driver.current_url
    page.driver.back()
    wait_until(page.find("#flame").is_displayed)
    # Each gesture is one step, however many changes it made.
    for kept in (3, 2, 1, 0):
        page.driver.back()
        wait_until(lambda: view() == whole[:kept] + [""] * (4 - kept))
    page.open(address)
    assert view() == whole
    page.open(table_address)
    assert page.table() == [("Lexer:Next ()", "45", "45")]
    page.open(address.split("#")[0] + "#view=locks&zoom=zz.-1.%00&range=9-x&thread=99&subject=1e9&focus=(&span=1-0")
    assert page.text("#status").startswith("all · 250 samples") and view() == [""] * 4


def test_a_search_gives_its_share_of_the_zoom_and_finds_threads_and_modules(open_page, tmp_path):
    recording = DescribedRecording()
    main, worker = recording.thread("app", 100, main=True), recording.thread("decoder-1", 101)
    recording.sample(1, main, ["main", "load", "init|/lib/libpng.so.16|png.c|1"], 30)
    recording.sample(2, main, ["main", "load", "init|/lib/libz.so.1|z.c|1"], 10)
    recording.sample(3, main, ["main", "draw"], 35)
    recording.sample(4, worker, ["start", "inflate|/lib/libz.so.1"], 25)
    page = open_page(recording.save(tmp_path / "in.unspool", 1000))
    for query, share in (("libz", "35.0%"), ("png.so", "30.0%"), ("decoder", "25.0%"), ("init", "40.0%")):
        page.press("/")
        page.press(query, Keys.ENTER)
        assert page.text("#matched").startswith(f"{share} matched")
    page.point(page.box_at(0.1, 2), press=True)
    assert page.text("#matched") == "53.3% of the zoom, 40.0% of all (40 samples)"
    page.press("3")
    assert [row[:1] + row[4:6] for row in page.rows("#table")] == \
        [["30", "init", "libpng.so.16, png.c"], ["10", "init", "libz.so.1, z.c"]]
    page.click("#table tr:nth-child(2) .name button")
    assert page.text("#matched") == "10.0% matched (10 samples)" and "libz.so.1" in page.text("#status")


def test_a_range_without_the_zoomed_frame_does_not_lose_it(page):
    page.point(page.box_at(0.7, 3), press=True)
    page.point(page.time_at(0.7), page.time_at(0.6), page.time_at(0.55), page.time_at(0.3), press=True)
    assert page.text("#zoom-chip") == "parse" and page.text("#status").startswith("parse · 40 samples")


def test_a_click_in_the_table_scrolls_to_what_it_finds(open_page):
    deep = ";".join(f"f{depth}" for depth in range(200))
    page = open_page(input=f"app;{deep};wide 9999\napp;{deep};thin 1\n")
    for row, name in ((1, "wide"), (2, "thin")):
        page.press(Keys.ESCAPE, Keys.ESCAPE, "3")
        page.click(f"#table tr:nth-child({row}) .name button")
        scrolled, area = page.find("#flame").get_property("scrollTop"), page.find("#flame").rect
        assert 0 < 202 * 19 - scrolled < area["height"] - 19
        page.point((300, round(area["y"] + 202.5 * 19 - scrolled)))
        assert page.text("#tooltip").startswith(name)


def test_callers_and_callees_count_recursion_once(open_page):
    page = open_page(input="app;main;walk;walk;walk;leaf 6\napp;main;walk 1\napp;other;walk;hash 3\n")
    page.press(Keys.DOWN, Keys.DOWN, Keys.DOWN, "4")
    assert page.text("#calls-subject") == "walk Total 10 samples, 100.0% · Self 1 sample, 10.0%"
    assert [row[:3] for row in page.rows("#callers")] == \
        [["7", "70.0%", "main"], ["6", "60.0%", "walk"], ["3", "30.0%", "other"]]
    assert sorted((row[2], row[0]) for row in page.rows("#callees")) == [("hash", "3"), ("leaf", "6"), ("walk", "6")]
    page.click("#callers button")
    assert page.text("#calls-subject h2") == "main" and page.rows("#callers")[0][2] == "app"


def test_copy(page):
    page.press(Keys.DOWN, Keys.DOWN, Keys.DOWN)
    for button, expected in (("#copy-name", "emit"), ("#copy-stack", "app main emit")):
        page.click(button)
        page.click("#search")
        page.press(Keys.CONTROL, "a")
        page.press(Keys.CONTROL, "v")
        assert page.find("#search").get_property("value") == expected


def test_a_narrow_window_and_a_long_name_keep_the_figures_in_view(open_page, tmp_path):
    page = open_page(with_stalls(tmp_path / "stalls.unspool", "Long.Name:" + "Work" * 100 + " ()"))
    page.press(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER, "f")
    assert page.text("#status").startswith("Long.Name")
    size = page.driver.get_window_size()
    try:
        for width in (size["width"], 500):
            page.driver.set_window_size(width, size["height"])
            wait_until(lambda: page.driver.execute_script("return innerWidth") <= width)
            page.settle()
            assert page.driver.execute_script("""
                const figures = document.querySelector("#status :nth-child(2)"), all = document.documentElement;
                const parts = [figures, ...document.querySelectorAll("button, input, select")];
                return figures.scrollWidth <= figures.clientWidth + 1 && all.scrollWidth <= all.clientWidth &&
                    parts.every((part) => part.getBoundingClientRect().right <= innerWidth);""")
    finally:
        page.driver.set_window_size(size["width"], size["height"])


def test_stalls_agree_with_the_command_and_locks_are_listed(open_page, tmp_path):
    source = with_stalls(tmp_path / "stalls.unspool")
    printed = unspool("stalls", source).stdout
    page = open_page(source)
    page.press("6")
    listed = page.rows("#stall-list")
    assert sorted(tuple(row[:3]) for row in listed) == re.findall(r"At (\S+ s), .* for (.* ms): ([\w-]+)", printed)
    assert [row[1] for row in listed] == ["600 ms", "at least 400 ms"]
    assert re.search(r"^  \* (.*)", printed, re.M)[1] == listed[0][3] == "App:Load ()"
    page.point(page.time_at(0.3, lane=-1))
    assert page.text("#tooltip").startswith("App:Load () Stall: cpu, 600 ms")
    page.point(page.time_at(0.95, lane=-1))
    assert "at least 400 ms at 3.60 s monitor Bank.Account, held by thread 101" in page.text("#tooltip")
    page.press("7")
    assert page.text("#lock-list h2") == "monitor Bank.Account: 400 ms"
    assert page.rows("#lock-list")[0][:2] == ["400 ms", "held in"] and "Bank:Audit" in page.text("#lock-list")
    page.press("6")
    page.click("#stall-list button")
    assert page.text("#range-chip") == "1.000 – 1.600 s" and page.text("#status").startswith("all · 60 samples")


def test_zooming_the_timeline(page):
    assert page.colour_at(page.time_at(0.1, 1)) != page.colour_at(page.time_at(0.6, 1))
    page.point(page.time_at(0.05), page.time_at(0.1), page.time_at(0.2), press=True)
    page.click("#time-in")
    page.click("#range-chip")
    assert page.colour_at(page.time_at(0.1, 1)) == page.colour_at(page.time_at(0.6, 1))
    assert "0.25 s" in page.text("#ruler") and "1 s" not in page.text("#ruler").replace("0.1 s", "")
    page.point(page.time_at(0.5), page.time_at(0.6), page.time_at(0.7), press=True)
    assert re.fullmatch(r"0\.2[45]\d – 0\.3[12]\d s", page.text("#range-chip"))
    page.click("#time-all")
    assert page.colour_at(page.time_at(0.8, 1)) != page.colour_at(page.time_at(0.15, 1))


def test_filters_in_the_page_agree_with_the_command_line(open_page, tmp_path):
    source, _ = random_recording(tmp_path / "random.unspool", random.Random(1))
    page = open_page(source)
    page.press("3", "f")
    for filters in ({"only": "mine"}, {"only": "managed", "names": "short"}, {"hide": "^List:|qsort", "names": "short"},
                    {"focus": "Add|qsort", "hide": "Add"}):
        for name, value in filters.items():
            (page.choose if name in ("only", "names") else page.type_into)(f"#{name}", value)
        expected = flat_rows(report(source, "-f", "flat", *(f"--{name}={value}" for name, value in filters.items())))
        assert {name: (int(self), int(total)) for name, self, total in page.table()} == expected
        assert page.text("#left-out").startswith("Focus leaves out") == ("focus" in filters)
        page.click("#clear-filters")


def test_threads_group_by_pool_and_by_process(open_page, tmp_path):
    recording = DescribedRecording()
    recording.process(100, "server")
    for number in range(4):
        recording.sample(number, recording.thread(f"worker-{number}", 101 + number), ["work"])
    source = recording.save(tmp_path / "pool.unspool", 10)
    for options, row, name in ((["--merge-threads"], 1, "worker-* 4"), (["--processes"], 1, "server (pid 100) 4"),
                               (["--processes", "--merge-threads"], 2, "worker-* 4")):
        page = open_page(source, *options)
        page.point(page.box_at(0.4, row), page.box_at(0.5, row))
        assert page.text("#tooltip").startswith(f"{name} samples")


def test_source_lines_stay_text(open_page, tmp_path):
    code = tmp_path / "app.c"
    code.write_text("void work(void)\n{\n    /* </script><img src=x> */ spin();\n}\n")
    recording = DescribedRecording()
    recording.sample(1, recording.thread("app", 1), [f"work|/opt/app|{code}|3", "spin"], 4)
    page = open_page(recording.save(tmp_path / "in.unspool", 10))
    page.click("#view-source")
    assert page.rows("#source")[2] == ["", "100.0%", "3", code.read_text().split("\n")[2]]
    assert not page.driver.find_elements("css selector", "img")


def test_bytes_are_not_shown_as_time(open_page, tmp_path):
    recording = DescribedRecording()
    recording.count_events("alloc", "bytes")
    recording.sample(500, recording.thread("app", 100, main=True), ["App:Main ()", "new String"], 4096)
    page = open_page(recording.save(tmp_path / "alloc.unspool", 1000))
    assert page.text("#status") == "all · 4,096 bytes, 100.0%" and page.text("#shade-legend") == "managed subject"
    assert page.colour_at(page.time_at(0.498)) != page.colour_at(page.time_at(0.2))


def test_the_differential_page(open_page, tmp_path):
    page = open_page("--by", "time", *before_and_after_a_fix(tmp_path), command="diff")
    # Widest first: hash and parse take a third each, then emit, then cache.
    (hash, parse, emit, cache) = (page.colour_at(page.box_at(share, 3)) for share in (0.2, 0.5, 0.8, 0.98))
    assert hash[0] - hash[2] < emit[0] - emit[2] < -50 < parse[0] - parse[2] < 50 < cache[0] - cache[2]
    page.point(page.box_at(0.2, 3))
    assert page.text("#tooltip").startswith("hash 4.00 s before, 0 ms after, −4.00 s")
    page.press("2", Keys.DOWN, Keys.RIGHT)
    assert page.text("#status").startswith("parse · 2.00 s before, 2.00 s after, no change")
    page.press("3")
    assert page.rows("#table")[0][:3] == ["4.00 s", "0 ms", "−4.00 s"]
