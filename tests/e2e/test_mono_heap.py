"""mono-stats --heap, on a program that knows what it keeps."""
# packages: mono-runtime-boehm
import json
import re
import shutil

import pytest

from harness import NOBODY, UNSPOOL, build, unspool
from mono_support import FIRST_SANITIZED, OLD_VERSIONS, check_kept_objects, heap_in, runtime
from policy import expect


def stats_of(*arguments, **options):
    return json.loads(unspool("mono-stats", "--heap", "--json", *arguments, **options).stdout)


@pytest.mark.parametrize("version", FIRST_SANITIZED + OLD_VERSIONS)
def test_old_young_and_large_objects_are_all_counted(spawn, version):
    target = spawn(runtime(version), build("mono/Heap.cs"), 1000000, ready=True)
    check_kept_objects(stats_of("-p", target.pid), 1000000)


def test_a_command_is_counted_as_it_ends():
    check_kept_objects(stats_of("--", "mono", build("mono/Heap.cs"), 1000), 1000)


def test_an_ordinary_user_can_count_while_the_collector_runs(spawn, public_path):
    target = spawn(*NOBODY, "mono", shutil.copy(build("mono/Heap.cs"), public_path), 100000, "churn", ready=True)
    heap = heap_in(stats_of("-p", target.pid, prefix=NOBODY, program=shutil.copy(UNSPOOL, public_path)))
    expect(abs(heap["Old"][0] - 100000) < 1000, heap["Old"])
    assert target.poll() is None


def test_an_interval_shows_the_class_that_grows(spawn):
    target = spawn("mono", build("mono/Heap.cs"), 1000, ready=True)
    watcher = spawn(UNSPOOL, "mono-stats", "--heap", "--interval", 0.1, "-d", 120, "-p", target.pid)
    assert any("bytes occupied" in line for line in watcher.stdout)
    print("more", file=target.stdin, flush=True)
    grown = 0
    for line in watcher.stdout:
        grown += sum(map(int, re.findall(r"\+\d+ bytes occupied, \+(\d+) objects: Leak`1<string>$", line)))
        assert not re.search(r"objects: Old$", line)
        if grown >= 5000:
            break
    assert grown == 5000


def test_boehms_heap_is_refused(spawn):
    target = spawn("mono-boehm", build("mono/Heap.cs"), 10, ready=True)
    assert "Boehm" in unspool("mono-stats", "--heap", "-p", target.pid, status=1).stderr
