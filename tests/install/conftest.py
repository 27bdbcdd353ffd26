"""These tests use the end-to-end tests' harness, fixtures and hooks."""
import pathlib
import runpy
import sys

E2E = pathlib.Path(__file__).resolve().parents[1] / "e2e"
sys.path.insert(0, str(E2E))
globals().update({name: value for name, value in runpy.run_path(str(E2E / "conftest.py")).items()
                  if not name.startswith("__")})
