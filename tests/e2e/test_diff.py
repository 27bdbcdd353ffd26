"""unspool diff, on runs whose every sample is known."""
import re
import xml.etree.ElementTree as ElementTree

import pytest

from described_recording import before_and_after_a_fix
from harness import unspool
from outputs import AWKWARD, SVG, flamegraph, refusal, report
from recording_file import two_phases

BEFORE = "app;main;parse 600\napp;main;emit 390\napp;main;gone 10\n"
AFTER = "app;main;parse 900\napp;main;emit 1196\napp;main;emit;new 900\napp;main;rare 4\n"


@pytest.mark.sanitized
def test_diff(tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    before.write_text(BEFORE)
    after.write_text(AFTER)
    _, self, total = re.split(r"^Before +After.*\n", unspool("diff", before, after).stdout, flags=re.M)
    assert self.splitlines()[:5] == ["  0.0%   30.0%   +30.0   new", " 60.0%   30.0%   -30.0   parse",
                                     "  1.0%    0.0%    -1.0   gone", " 39.0%   39.9%    +0.9~  emit",
                                     "  0.0%    0.1%    +0.1~  rare"]
    assert total.startswith(" 39.0%   69.9%   +30.9   emit\n") and "main" not in total
    folded = unspool("diff", "-f", "folded", before, after).stdout
    assert folded == ("app;main;emit 1170 1196\napp;main;emit;new 0 900\napp;main;gone 30 0\n"
                      "app;main;parse 1800 900\napp;main;rare 0 4\n")
    assert "parse (900 samples, 30.00%; -30.00%)" in flamegraph(folded)


def test_diff_sees_no_change_in_a_longer_run(tmp_path):
    phases = two_phases(tmp_path / "phases.unspool")
    report(phases, phases, phases, "-o", tmp_path / "longer.unspool")
    text = unspool("diff", phases, tmp_path / "longer.unspool").stdout
    assert text.count("(no change)") == 2 and "750 samples in 6.00 s" in text


@pytest.mark.sanitized
def test_by_time_what_a_fix_did_not_touch_is_unchanged(tmp_path):
    runs = before_and_after_a_fix(tmp_path)
    by_share = unspool("diff", *runs).stdout
    assert re.search(r"\+25\.0 +parse", by_share) and "50% of the first's" in by_share and "--by time" in by_share
    by_time = unspool("diff", "--by", "time", *runs).stdout
    heading, self, total, _ = re.split(r"^ *Before +After.*\n", by_time, flags=re.M)
    assert "8000 became 4000" in heading and "--by time" not in heading
    assert [line.split() for line in self.strip().split("\n")] == \
        [["4000", "0", "-4000", "hash"], ["0", "1000", "+1000", "cache"], ["2000", "1000", "-1000", "emit"]]
    assert "parse" not in total and "-4000   main" in total
    assert unspool("diff", "--by", "time", "-f", "folded", *runs).stdout == \
        "app;main;cache 0 200\napp;main;emit 400 200\napp;main;hash 800 0\napp;main;parse 400 400\n"
    assert "--by time" in unspool("diff", "-f", "folded", *runs).stderr


def test_the_differential_flame_graph(tmp_path):
    unspool("diff", "--by", "time", *before_and_after_a_fix(tmp_path), "-o", tmp_path / "diff.svg")
    boxes = {}
    for group in ElementTree.parse(tmp_path / "diff.svg").iter(SVG + "g"):
        name, figures = group.find(SVG + "title").text.split(" ", 1)
        red, _, blue = bytes.fromhex(group.find(SVG + "rect").get("fill")[1:])
        boxes[name] = figures, red - blue, round(float(group.find(SVG + "rect").get("width")) / 1180 * 12)
    assert boxes["hash"][0] == "(4000 ms before, 0 ms after, -4000 ms)"
    assert boxes["hash"][1] < boxes["emit"][1] < -50 < boxes["parse"][1] < 50 < boxes["cache"][1]
    assert [boxes[name][2] for name in ("main", "hash", "parse", "emit", "cache")] == [12, 4, 4, 3, 1]


def test_names_stay_text_in_the_differential_flame_graph(tmp_path):
    path = tmp_path / "<a&b>"
    path.write_text("".join(f"app;{name} 1\n" for name in AWKWARD[:6]))
    texts = "".join(ElementTree.fromstring(unspool("diff", "-f", "svg", path, path).stdout).itertext())
    assert all(name in texts for name in [*AWKWARD[:6], "<a&b>"])


@pytest.mark.parametrize("options", [[], ["--no-thread-frame"], ["--by", "time"]])
def test_a_change_in_first_frames_is_never_hidden(options, tmp_path):
    (tmp_path / "before").write_text("read;x 90\nwrite;x 10\n")
    (tmp_path / "after").write_text("read;x 10\nwrite;x 90\n")
    text = unspool("diff", *options, tmp_path / "before", tmp_path / "after").stdout
    assert re.search(r"-80(\.0)? +read\n", text) and re.search(r"\+80(\.0)? +write\n", text)


@pytest.mark.sanitized
def test_one_differential_file_stands_for_both_runs():
    text = "app;f 300 100\napp;g 100 100\napp;new 0 200\n"
    assert unspool("diff", "-", "-f", "folded", "--by", "time", input=text).stdout == text
    assert " 75.0%   25.0%   -50.0   f\n" in unspool("diff", "-", input=text).stdout
    assert "two files" in refusal("diff", "-", input="app;f 1\n", status=2)


def test_filters_apply_to_both_runs(tmp_path):
    runs = before_and_after_a_fix(tmp_path)
    text = unspool("diff", "--by", "time", "--focus", "hash", "--hide", "main", *runs).stdout
    assert "left out 400 (50.0%)" in text and "left out 800 (100.0%)" in text
    assert "-4000   hash" in text and "main" not in text.replace(str(tmp_path), "")
    assert "after.unspool: no frame matches" in refusal("diff", "--focus", "hash", *runs)
