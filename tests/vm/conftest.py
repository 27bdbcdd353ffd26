import pathlib
import sys

import pytest

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
pytest.register_assert_rewrite("guest", "mono_support")

import policy  # noqa: E402
from guest import Guest  # noqa: E402
from machine import BOARDS, Machine  # noqa: E402
from tools import ALL_VERSIONS  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--architecture", choices=BOARDS, required=True)
    parser.addoption("--scale", type=int, default=1, help="take this many times the samples")


def pytest_configure(config):
    config.pluginmanager.register(policy)
    config.addinivalue_line("markers", "sanitized: has a meaning only in the tests on the host")
    config.addinivalue_line("markers", "only(*architectures): has no meaning on the others")
    config.addinivalue_line("markers", "long_on(*architectures): runs there only in the stages that are run by name")
    config.addinivalue_line("markers", "two_cores: needs the target to run while unspool does")


def pytest_collection_modifyitems(config, items):
    def applies(item):
        architecture = config.getoption("architecture")
        is_long = any(architecture in mark.args for mark in item.iter_markers("long_on"))
        return all(architecture in mark.args for mark in item.iter_markers("only")) and (ALL_VERSIONS or not is_long)

    items[:] = filter(applies, items)


@pytest.fixture(scope="session")
def machine(request):
    with Machine(request.config.getoption("architecture")) as booted:
        yield booted


@pytest.fixture(scope="session")
def two_core_machine(request):
    with Machine(request.config.getoption("architecture"), processors=2) as booted:
        yield booted


@pytest.fixture
def guest(request):
    machine = request.getfixturevalue("two_core_machine" if "two_cores" in request.keywords else "machine")
    with Guest(machine, request.config.getoption("scale")) as tools:
        yield tools


@pytest.fixture(params=["ptrace", "perf"])
def engine(request):
    return f"--engine={request.param}"
