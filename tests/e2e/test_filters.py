"""--focus, --hide, --only, --names and --merge-threads."""
import collections
import random
import re

import pytest

from described_recording import FRAMES, DescribedRecording, random_recording, with_stalls
from harness import Folded, build, record, unspool
from outputs import READABLE, page_data, pprof, refusal, report, self_by_name
from recording_file import two_phases


def filtered(samples, focus=None, hide=None, only=None, names=None):
    """What docs/formats.md says that the filters do."""
    stacks = collections.Counter()
    for frames, weight in samples:
        forms = [(frame.split("|")[0], *[FRAMES[frame][1]] * bool(names)) for frame in frames]
        origins = [FRAMES[frame][0] for frame in frames]
        is_managed = "mine" in origins or "library" in origins
        kept = {None: origins, "managed": ["mine", "library", "note"],
                "mine": ["mine", "note"] if is_managed else ["native", "note"]}[only]
        if not focus or any(re.search(focus, name) for each in forms for name in each):
            shown = [each[-1] for each, origin in zip(forms, origins)
                     if origin in kept and not (hide and any(re.search(hide, name) for name in each))]
            stacks["app", *shown] += weight
    return stacks


@pytest.mark.sanitized
@pytest.mark.parametrize("filters", [
    {"focus": "qsort|Total"}, {"hide": "^main$|Add"}, {"only": "managed"}, {"only": "mine"}, {"names": "short"},
    {"focus": "^List:Add$", "hide": "Generic|futex", "only": "mine", "names": "short"}], ids=",".join)
def test_filters_in_every_format(filters, tmp_path):
    source, samples = random_recording(tmp_path / "random.unspool", random.Random(len(str(filters))))
    options, expected = [f"--{name}={value}" for name, value in filters.items()], filtered(samples, **filters)
    result = unspool("report", source, *options)
    assert Folded(result.stdout).stacks == expected
    left_out = sum(weight for _, weight in samples) - expected.total()
    assert bool(left_out) == ("focus" in filters) == (f"left out {left_out}" in result.stderr)
    report(source, *options, "-o", tmp_path / "filtered.unspool")
    assert report(tmp_path / "filtered.unspool") == result.stdout
    leaves = collections.Counter()
    for stack, weight in expected.items():
        leaves[stack[-1]] += weight
    for format in READABLE:
        found = self_by_name(format, source, tmp_path, *options)
        assert {name.removesuffix(" (main thread 100)"): count for name, count in found.items()} == leaves, format
    for format in ("flat", "tree", "source", "svg", "html", "firefox", "trace") if left_out else ():
        assert f"--focus left out {left_out} " in report(source, *options, "-f", format)


def test_options_repeat_and_bad_ones_are_refused(tmp_path):
    source = two_phases(tmp_path / "phases.unspool")
    assert report(source, "--focus=hash", "--focus=emit", "--hide=start", "--hide=main") == \
        "app;emit;inlined_put 100\nworker;hash 50\n"
    assert not unspool("report", source, "-q", "--focus=hash").stderr
    assert "no frame matches" in refusal("report", source, "--focus", "absent")
    assert "no frame is managed" in unspool("report", "--only", "managed", input="app;main 1\n").stderr
    for option in ("--focus", "--hide"):
        for command in (["report", source], ["diff", source, source], ["top", "--", "touch", "started"],
                        ["record", "--", "touch", "started"]):
            assert f"regular expression for {option}" in refusal(command[0], option, "a(", *command[1:], status=2)


def test_an_inlined_function_takes_the_place_of_its_hidden_host(tmp_path):
    recording = DescribedRecording()
    recording.sample(1, recording.thread("app", 1), ["main|/opt/app", "host|/opt/lib.so", "inlined_a|/opt/lib.so",
                                                     "inlined_b|/opt/lib.so"])
    source = recording.save(tmp_path / "in.unspool")
    assert report(source, "--annotate", "--hide", "host") == "app;main;inlined_a;inlined_b_[i] 1\n"
    assert report(source, "--annotate", "--hide", "_a") == "app;main;host;inlined_b_[i] 1\n"
    assert report("--hide", "host", input="app;host;a_[i];b_[i] 1\n") == "app;a;b_[i] 1\n"
    report(source, "--hide", "host", "-o", tmp_path / "out.pb.gz")
    assert "main (inline)" not in pprof("-traces", "-symbolize=none", tmp_path / "out.pb.gz")


SHORT_NAMES = {
    "void ns::Table<std::pair<int, int> >::grow<long>(unsigned long) const": "Table::grow",
    "(anonymous namespace)::helper(void (*)(int))": "helper",
    "a::b::Matrix::operator()(int, int)": "Matrix::operator()",
    "bool a::Key::operator< <int>(a::Key const&)": "Key::operator<",
    "std::ostream& a::b::operator<<(std::ostream&, a::B const&)": "b::operator<<",
    "operator new(unsigned long)": "operator new",
    "a::Pool::run() const::{lambda(int)#1}::operator()(int) const": "run::{lambda}::operator()",
    "a::B::name[abi:cxx11]() [clone .cold]": "B::name",
    "<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop": "Vec::drop",
    "app::parser::parse_all::h0123456789abcdef": "parser::parse_all",
    "System.Collections.Generic.Dictionary`2<string, System.Int32>:TryGetValue (string,int&)": "Dictionary:TryGetValue",
    "Shop.Cart/<>c__DisplayClass1:<Total>b__0 (Shop.Item[])": "Cart/<>c__DisplayClass1:<Total>b__0",
    "Shop.Cart:.ctor ()_[j]": "Cart:.ctor_[j]",
    "Shop.Cart:Map<Shop.Item> (int)": "Cart:Map",
    "Shop.Web.Cart.Total(System.Int32)": "Cart.Total",
    "Shop.Web.Cart..ctor()": "Cart..ctor",
    "(wrapper managed-to-native) System.IO.MonoIO:Read (intptr)": "(wrapper managed-to-native) MonoIO:Read",
    "instance void [Shop] Shop.Cart`1[System.Int32]::Total(int32)[OptimizedTier1]": "Cart::Total",
    "java.util.HashMap.get(java.lang.Object)": "HashMap.get",
    "java/util/HashMap$Node.getKey": "HashMap$Node.getKey",
    "github.com/shop/cart.(*Cart).Total": "(*Cart).Total",
    "(anonymous) /opt/shop/app.js:3:7": "(anonymous) app.js:3:7",
    "Cart.total.<locals>.price": "total.price",
    "github.com/shop/cart.Sum[...]": "cart.Sum",
}
UNCHANGED = ["main", "step.constprop.0", "step.part.0.cold", "libc.so.6+0x1234", "[futex]", "<module>", "(",
             "a<b", "-[Cart total:]", "operator", "::", "memcpy@plt", "(anonymous)"]


@pytest.mark.sanitized
def test_short_names():
    names = {**SHORT_NAMES, **{name: name for name in UNCHANGED}}
    text = "".join(f"t{index:02};{name};end 1\n" for index, name in enumerate(names))
    lines = report("--names", "short", input=text).splitlines()
    assert dict(zip(names, (line.split(";")[1] for line in lines))) == names
    assert report("--names", "full", input=text) == text


def test_mine_drops_what_runtimes_and_packages_bring(tmp_path):
    recording = DescribedRecording()
    thread = recording.thread("app", 1)
    for frames in (["_start|/opt/bin/python3.12", "Py_Initialize|/opt/bin/python3.12"],
                   ["main|/opt/bin/node", "Builtin:JSEntry", "work /srv/a.js:1:1||/srv/a.js|1",
                    "map /srv/node_modules/b.js:1:1||/srv/node_modules/b.js|1", "read node:fs:9:1"],
                   ["Shop:Main ()", "System.Linq.Enumerable:Sum ()", "Shop:Price ()", "memcpy|/opt/libshop.so"],
                   ["main|/usr/lib/postgresql/bin/postgres", "std::sort|/opt/libmonolith.so",
                    "less|/opt/libmonolith.so", "memcpy@plt|/opt/libmonolith.so", "inflate|/usr/lib/libz.so.1"]):
        recording.sample(1, thread, frames)
    assert report(recording.save(tmp_path / "in.unspool"), "--only", "mine").splitlines() == \
        ["app 1", "app;Shop:Main ();Shop:Price () 1", "app;main;less 1", "app;work /srv/a.js:1:1 1"]


def test_numbered_threads_merge():
    threads = ["worker-1", "worker-22", "pool-1-thread-3", "pool-1-thread-4", "GC Thread#0", "C1 Compiler",
               "C2 Compiler", "Thread-5 (run)", "Thread-6 (run)"]
    assert report("--merge-threads", input="".join(f"{name};f 1\n" for name in threads)).splitlines() == [
        "C1 Compiler;f 1", "C2 Compiler;f 1", "GC Thread#*;f 1", "Thread-* (run);f 2", "pool-1-thread-*;f 2",
        "worker-*;f 2"]


def test_stalls_and_the_time_split_see_whole_stacks(tmp_path):
    source = with_stalls(tmp_path / "stalls.unspool")
    whole, cut = (page_data(report(source, "-f", "html", *options)) for options in ([], ["--hide", "."]))

    def summary(data):
        activities = collections.Counter()
        for weight, activity in zip(data["runs"][1::5], data["runs"][2::5]):
            activities[activity] += weight
        return activities, [(each["start"], each["cause"], data["strings"][each["where"]]) for each in data["stalls"]]

    assert summary(cut) == summary(whole) and len(cut["stalls"]) == 2 and len(cut["nodes"]) == 9


def test_record_and_top_filter_a_live_process(spawn):
    target = spawn(build("two_workers.c", "-g"), ready=True)
    options = ["-p", target.pid, "-d", "0.5", "-r", "999", "--focus", "spin_left", "--only", "mine"]
    profile = record(*options, "--hide", "inner_step")
    assert profile.total and all(stack[-1] == "spin_left" for stack in profile.stacks), profile
    assert not profile.count("start_thread") and "--focus kept" in profile.summary
    table = unspool("top", *options).stdout
    assert "spin_left" in table and "spin_right" not in table and "start_thread" not in table
