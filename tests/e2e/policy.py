"""What holds for every test: a deadline, no skips in CI, and a second run only for bad luck."""
import inspect
import os
import signal

import pytest
from _pytest.runner import runtestprotocol

DEADLINE_SECONDS = 900
RUNS = 3
misses = []


class Unlucky(Exception):
    """All that went wrong is that a figure made of random samples fell outside its bounds."""


def expect(condition, description):
    """
    For a statistical bound: a share, a count or a length of time. The test goes on, so a miss hides no
    assertion. Never use it for a crash, a wrong stack or harm to a target.
    """
    if not condition:
        place = inspect.stack(0)[1]
        misses.append(f"{os.path.basename(place.filename)}:{place.lineno}: {description}")


def expire(*_):
    pytest.fail(f"the test took over {DEADLINE_SECONDS} s")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    misses.clear()
    signal.signal(signal.SIGALRM, expire)
    signal.alarm(DEADLINE_SECONDS * pyfuncitem.config.getoption("scale", 1))
    try:
        pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames})
    finally:
        signal.alarm(0)
    if misses:
        raise Unlucky("\n".join(misses))
    return True


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    report.was_unlucky = bool(call.excinfo) and call.excinfo.errisinstance(Unlucky)
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"skipped under CI=true: {report.longrepr}"


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for _ in range(RUNS):
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        failures = [report for report in reports if report.failed]
        if not failures or not all(report.was_unlucky for report in failures):
            break
        item.warn(pytest.PytestWarning(f"unlucky: {failures[0].longrepr.reprcrash.message[:500]}"))
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
