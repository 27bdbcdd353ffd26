import os
import pathlib
import shutil
import signal
import subprocess
import tempfile

import pytest

import policy

pytest.register_assert_rewrite("mono_support")
os.environ.pop("DEBUGINFOD_URLS", None)
# A background job starts with some of these ignored, and its children would inherit that.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


def pytest_configure(config):
    config.pluginmanager.register(policy)
    config.addinivalue_line("markers", "sanitized: also run against the ASan and UBSan build")
    config.addinivalue_line("markers", "alone: needs the cores to itself, so no other test runs beside it")


@pytest.fixture(autouse=True)
def scratch_folder(monkeypatch, tmp_path_factory):
    """What a program leaves in its working folder, such as Mono's crash reports, stays out of the checkout."""
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


@pytest.fixture
def spawn():
    """Starts processes that end with the test. With ready=True, waits for a first line on stdout."""
    started = []

    def start(*command, ready=False, **options):
        options.setdefault("stdin", subprocess.PIPE)
        options.setdefault("stdout", subprocess.PIPE)
        process = subprocess.Popen(list(map(str, command)), encoding="utf-8", errors="replace", **options)
        started.append(process)
        if ready:
            process.first_line = process.stdout.readline()
            assert process.first_line, "the program ended before it was ready"
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(params=["ptrace", "perf"])
def engine(request):
    """The option that selects each engine in turn."""
    return f"--engine={request.param}"


@pytest.fixture
def public_path():
    """A scratch folder that another user can use too."""
    path = pathlib.Path(tempfile.mkdtemp(prefix="unspool-test-"))
    path.chmod(0o777)
    yield path
    shutil.rmtree(path)
