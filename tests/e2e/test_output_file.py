"""Where -o writes, and what happens to the file that was there."""
import os
import pty
import shutil
import signal
import subprocess

import pytest

from harness import NOBODY, UNSPOOL, unspool, wait_until

FORMATS = "folded tree flat source html svg speedscope firefox trace pprof recording".split()
TEXT = "app;main 3\n"
LONG_TEXT = "".join(f"app;f{number:05} 1\n" for number in range(9000))


def write_to(path, text=TEXT, **options):
    return unspool("report", "-o", path, input=text, **options)


@pytest.fixture
def ordinary_user(public_path):
    """Options that run unspool as someone whom file modes stop."""
    return {"prefix": NOBODY if os.geteuid() == 0 else [], "program": shutil.copy(UNSPOOL, public_path)}


@pytest.mark.sanitized
def test_links_and_modes_survive(tmp_path):
    real, soft, hard = tmp_path / "real", tmp_path / "soft", tmp_path / "hard"
    soft.symlink_to("real")
    write_to(soft, umask=0o027)
    assert soft.is_symlink() and real.read_text() == TEXT and real.stat().st_mode & 0o777 == 0o640
    real.chmod(0o604)
    write_to(soft, LONG_TEXT)
    assert soft.is_symlink() and real.read_text() == LONG_TEXT and real.stat().st_mode & 0o777 == 0o604
    os.link(real, hard)
    for text in (TEXT, LONG_TEXT):
        write_to(hard, text)
        assert real.read_text() == text
    assert sorted(os.listdir(tmp_path)) == ["hard", "real", "soft"]


def test_devices_pipes_and_descriptors_are_written_through(tmp_path, spawn):
    assert write_to("/dev/null").stdout == "" and os.stat("/dev/null").st_rdev
    assert write_to("/dev/stdout").stdout == write_to("-").stdout == write_to("/dev/stderr").stderr == TEXT
    os.mkfifo(tmp_path / "fifo")
    reader = spawn("cat", tmp_path / "fifo")
    write_to(tmp_path / "fifo")
    assert reader.stdout.read() == TEXT and (tmp_path / "fifo").is_fifo()
    with open(tmp_path / "log", "a") as log:
        write_to("/dev/stdout", stdout=log)
        write_to(f"/dev/fd/{log.fileno()}", pass_fds=[log.fileno()])
    assert (tmp_path / "log").read_text() == TEXT * 2


def test_the_output_may_be_an_input(tmp_path):
    write_to(tmp_path / "all.unspool")
    unspool("report", tmp_path / "all.unspool", "-", "-o", tmp_path / "all.unspool", input=TEXT)
    assert unspool("report", tmp_path / "all.unspool").stdout == "app;main 6\n"


def test_an_interrupted_report_leaves_only_the_old_file(tmp_path, spawn):
    (tmp_path / "out.unspool").write_text("old")
    report = spawn(UNSPOOL, "report", "-o", tmp_path / "out.unspool")
    # Enough for a first chunk, and then it waits for more.
    report.stdin.write("".join(f"app;{number:0999} 1\n" for number in range(2000)))
    report.stdin.flush()
    wait_until(lambda: any(draft.stat().st_size for draft in tmp_path.glob(".unspool-*")))
    report.terminate()
    assert report.wait() == -signal.SIGTERM
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_permissions(public_path, ordinary_user):
    folder = public_path / "folder"
    folder.mkdir()
    for path, mode in ((folder / "writable", 0o666), (public_path / "read-only", 0o444)):
        path.write_text("old, and longer than the new")
        path.chmod(mode)
    folder.chmod(0o555)
    write_to(folder / "writable", **ordinary_user)
    assert (folder / "writable").read_text() == TEXT
    for path in (folder / "new", public_path / "read-only", folder, folder / "absent/new"):
        # Were the input read first, the complaint would be about that.
        message = write_to(path, "no stacks", status=1, **ordinary_user).stderr
        assert message.startswith(f"unspool: cannot write to {path}: ") and message.count("\n") == 1
    folder.chmod(0o755)


@pytest.mark.parametrize("format", FORMATS)
def test_a_failed_write_is_reported_and_the_old_file_stays(format, tmp_path):
    def complaint(*arguments, **options):
        message = unspool("report", "-f", format, *arguments, input=LONG_TEXT, status=1, **options).stderr
        assert message.count("\n") == 1
        return message

    assert "No space left" in complaint("-o", "/dev/full")
    (tmp_path / "out").write_text("old")
    assert "File too large" in complaint("-o", tmp_path / "out", prefix=["prlimit", "--fsize=100"])
    assert (tmp_path / "out").read_text() == "old" and os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_reader_that_leaves_ends_it_without_a_word(format):
    with subprocess.Popen(["true"], stdin=subprocess.PIPE) as reader:
        reader.wait()
        ended = unspool("report", "-f", format, input=LONG_TEXT, stdout=reader.stdin, status=-signal.SIGPIPE)
    assert not ended.stderr


@pytest.mark.parametrize("name, advice", [("x.json", "-f firefox"), ("x.pprof", "-f pprof"), ("x.out", "")])
def test_an_extension_that_suggests_another_format_gets_folded_text_and_a_warning(name, advice, tmp_path):
    warning = write_to(tmp_path / name).stderr
    assert (tmp_path / name).read_text() == TEXT and advice in warning and bool(warning) == bool(advice)
    assert not unspool("report", "-f", "folded", "-o", tmp_path / name, input=TEXT).stderr


@pytest.mark.parametrize("format", ["pprof", "recording"])
def test_binary_formats_are_not_written_to_a_terminal(format):
    controller, terminal = pty.openpty()
    assert "add -o FILE." in unspool("report", "-f", format, input=TEXT, stdout=terminal, status=2).stderr
    os.close(terminal)
    os.close(controller)
