"""Programs that the tests install for themselves, and keep from run to run."""
import contextlib
import fcntl
import os
import pathlib
import shutil
import subprocess

import pytest

CACHE = pathlib.Path(os.environ.get("UNSPOOL_TEST_CACHE", "/var/cache/unspool-tests"))
# The longer stages set this, to run each version of a runtime and not only the newest.
ALL_VERSIONS = os.environ.get("UNSPOOL_ALL_VERSIONS") == "1"


@contextlib.contextmanager
def cached_folder(name):
    """Gives the folder, which any user can read, and whether it is still to be filled."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        is_new = not (folder / ".done").exists()
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)
        yield folder, is_new
        (folder / ".done").touch()


def conda(name, *packages):
    """The folder in which conda-forge's packages, such as "mono=6.12", are installed."""
    with cached_folder(name) as (folder, is_new):
        if is_new and not shutil.which("micromamba"):
            pytest.skip(f"{name} comes from conda-forge; install micromamba")
        if is_new:
            subprocess.run(["micromamba", "create", "-q", "-y", "-p", folder, "--override-channels",
                            "-c", "conda-forge", *packages], check=True, timeout=900)
    return folder
