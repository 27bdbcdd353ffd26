"""Code that is not where a loader would put it, and the symbols of other languages."""
# packages: squashfuse squashfs-tools ocaml-nox fp-compiler gnat gfortran
import pathlib
import re
import shutil
import subprocess
import zipfile

import pytest
from harness import NOBODY, PROGRAMS, UNSPOOL, Folded, build, has_chain, record, unspool, wait_until
from native import publish

PAGE = 4096


def library():
    return build("native/relocated_library.c", "-shared", "-fPIC", "-Wl,-e,enter", name="library.so")


def assert_runs_in(profile, *chain):
    assert profile.whole_share() == 1 and profile.count(lambda stack: has_chain(stack, *chain)), profile
    assert not profile.count("[unknown]"), profile


def profile_as_nobody(spawn, tool, *command):
    target = spawn(*NOBODY, *command, ready=True)
    return record("-p", target.pid, "-m", "wall", "-d", 0.2, prefix=NOBODY, program=tool)


@pytest.mark.sanitized
@pytest.mark.parametrize("extent,layout", [("all", "separate-code"), ("part", "separate-code"),
                                           ("all", "noseparate-code"), ("part", "noseparate-code")])
def test_text_that_was_moved_to_anonymous_pages(spawn, public_path, extent, layout):
    tool, program = publish(public_path, build("native/relocated.c", f"-Wl,-z,{layout}", "-fno-toplevel-reorder"))
    assert_runs_in(profile_as_nobody(spawn, tool, program, "moved", extent), "main", "call", "spin")


@pytest.mark.sanitized
def test_a_library_inside_a_zip(spawn, public_path):
    tool, program = publish(public_path, build("native/relocated.c"))
    archive = public_path / "app.zip"
    with zipfile.ZipFile(archive, "w") as packed:
        header_size = 30
        packed.writestr("a", bytes(2 * PAGE - 2 * header_size - len("a" + "library.so")))
        packed.write(library(), "library.so")
    assert archive.read_bytes().index(b"\x7fELF") == 2 * PAGE
    profile = profile_as_nobody(spawn, tool, program, "archive", archive, 2 * PAGE)
    assert_runs_in(profile, "main", "enter", "pass_on", "spin")


@pytest.mark.sanitized
def test_a_library_in_a_memfd(spawn, public_path):
    tool, program, shared = publish(public_path, build("native/relocated.c"), library())
    assert_runs_in(profile_as_nobody(spawn, tool, program, "memfd", shared), "main", "enter", "pass_on", "spin")


def test_root_names_a_program_on_a_mount_that_only_its_user_can_read(spawn, public_path):
    (public_path / "mount").mkdir()
    subprocess.run(["mksquashfs", build("native/relocated.c"), public_path / "image", "-quiet", "-no-progress"],
                   check=True)
    # The mount lasts as long as the server's namespace.
    server = spawn("unshare", "-m", "sh", "-ec", """
        exec 7<>/dev/fuse
        mount -i -t fuse -o fd=7,rootmode=40000,user_id=65534,group_id=65534,ro image mount
        echo mounted
        exec "$@" squashfuse -f image /dev/fd/7""", "sh", *NOBODY, cwd=public_path, ready=True)
    inside = ["nsenter", "-t", server.pid, "-m"]
    program = public_path / "mount/relocated"
    assert subprocess.run(list(map(str, [*inside, "cat", program])), capture_output=True).returncode
    target = spawn(*inside, *NOBODY, "sh", "-c", f"exec {program} plain -", ready=True)
    assert_runs_in(record("-p", target.pid, "-m", "wall", "-d", 0.3), "main", "call", "spin")


@pytest.mark.parametrize("source,compile,chain", [
    ("spin.ml", "ocamlopt -o spin", ("Spin.work", "Spin.+!")),
    ("spin.pas", "fpc -g -Xs-", ("SPIN.WORK", "SPIN.TWORKER.STEP")),
    ("spin.adb", "gnatmake -q", ("spin", "spin.worker.step")),
    ("spin.f90", "gfortran -o spin", ("MAIN__", "worker::step")),
])
def test_names_of_other_languages(spawn, source, compile, chain):
    shutil.copy(PROGRAMS / "languages" / source, source)
    subprocess.run([*compile.split(), source], check=True, stdout=subprocess.DEVNULL)
    target = spawn("./spin", ready=True)
    profile = record("-p", target.pid, "-m", "wall", "-d", 0.3)
    assert profile.count(lambda stack: has_chain(stack, *chain)), profile


def test_c_names_that_look_like_adas_stay_as_they_are(spawn):
    target = spawn(build("native/relocated.c", "-Dspin=event__loop"), "plain", "-", ready=True)
    assert_runs_in(record("-p", target.pid, "-m", "wall", "-d", 0.2), "call", "event__loop")


def test_any_number_of_modules_are_named_under_a_low_limit_on_descriptors(spawn, tmp_path):
    """Each program is another file, which has no build id to merge it by."""
    count, program = 60, build("native/crashing.c", "-Wl,--build-id=none")
    for number in range(count):
        shutil.copy(program, tmp_path / f"copy{number}")
    script = f"for copy in {tmp_path}/copy*; do $copy </dev/null & read go; kill $!; wait; done"
    shell = spawn("sh", "-c", f"echo ready; read go; {script}", ready=True, stderr=subprocess.DEVNULL)
    profiler = spawn("prlimit", "--nofile=64", UNSPOOL, "record", "-p", shell.pid, "-m", "wall", "-t", "main",
                     "-r", 500, "--engine=ptrace", "--debug-log", "log", stderr=subprocess.PIPE)
    log = pathlib.Path("log")
    for number in sorted(map(str, range(count))):
        shell.stdin.write("\n")
        shell.stdin.flush()
        shell.stdout.readline()
        under_main = rf" in copy{number}\+.*\n.* in copy{number}\+".encode()
        wait_until(lambda: log.exists() and re.search(under_main, log.read_bytes()))
    shell.stdin.close()
    profile = Folded(profiler.communicate(timeout=60)[0])
    named = {stack[0] for stack in profile.stacks if "main" in stack and stack[0].startswith("copy")}
    assert len(named) == count, profile


def test_a_huge_old_style_compressed_section_is_left_alone(tmp_path):
    """It claims 3 GiB. Its 3 MiB could hold that, so libdw would believe it."""
    section = tmp_path / "section"
    section.write_bytes(b"ZLIB" + (3 << 30).to_bytes(8, "big") + bytes(3 << 20))
    shapes = build("native/shapes.c", "-g")
    subprocess.run(["objcopy", f"--add-section=.zdebug_types={section}", shapes, tmp_path / "shapes"], check=True)
    plain, refused = (unspool("record", "--lines", "-r", 999, "--", program, "plain", 0.1).stdout
                      for program in (shapes, tmp_path / "shapes"))
    assert "leaf (" in plain and ";leaf" in refused and "leaf (" not in refused
