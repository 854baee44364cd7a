"""Gives the run a daemon and a socket of its own, and makes Hypothesis repeat itself."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import daemon_run

import axfold

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=max(1, round(100 * float(os.environ.get("AXFOLD_TEST_SCALE", 1)))),
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def folder():
    """Unlike tmp_path, it is short enough to hold a socket."""
    with tempfile.TemporaryDirectory(prefix="axfold-") as name:
        yield Path(name)


@pytest.fixture
def elsewhere(folder, monkeypatch):
    """Points the package at folder/socket, where no daemon is yet."""
    axfold.disconnect()
    monkeypatch.setenv("AXFOLD_SOCKET", str(folder / "socket"))
    yield folder
    axfold.disconnect()


@pytest.fixture(scope="session", autouse=True)
def daemon():
    with (
        tempfile.TemporaryDirectory(prefix="axfold-") as name,
        daemon_run(Path(name)) as process,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("AXFOLD_SOCKET", f"{name}/socket")
        yield process
