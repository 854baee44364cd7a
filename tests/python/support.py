"""What the tests share: daemons of their own, and ways to wait that need no stopwatch."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

PATIENCE = 60  # seconds, after which a test that hangs fails


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def command_json(*arguments):
    """What the axfold command prints, as one object for each line."""
    output = subprocess.check_output(["axfold", *map(str, arguments), "--json"])
    return [json.loads(line) for line in output.splitlines()]


def command_run(*arguments, status=0, **keywords):
    """Gives what the axfold command prints, and its errors."""
    done = subprocess.run(["axfold", *map(str, arguments)], capture_output=True, **keywords)
    assert done.returncode == status, done.stderr
    return done.stdout.decode(), done.stderr.decode()


@contextmanager
def daemon_run(folder, *options, program="axfoldd"):
    """Runs a daemon at folder/socket, with none of the machine's configuration."""
    socket, configuration = folder / "socket", folder / "axfoldd.conf"
    configuration.touch()
    command = [program, "--socket", socket, "--config", configuration, *options]
    with subprocess.Popen(command) as process:

        def answers():
            assert process.poll() is None, "the daemon did not start"
            status = subprocess.run(["axfold", "status", "--socket", socket], capture_output=True)
            return status.returncode == 0

        try:
            wait_until(answers)
            yield process
        finally:
            process.terminate()


def quota_used(name):
    """How much of a quota this user holds in the daemon."""
    (user,) = command_json("status")[0]["users"]
    return sum(quota["used"] for quota in user["quotas"] if quota["name"] == name)


def job_count():
    return sum(device["jobs"] for device in command_json("status")[0]["devices"])


def gpu_require(present):
    """Skips a test that needs a GPU, unless AXFOLD_REQUIRE_CUDA says that there is one."""
    assert present or os.environ.get("AXFOLD_REQUIRE_CUDA", "0") == "0", "there is no GPU"
    if not present:
        pytest.skip("there is no GPU")


def job_follow(title):
    """Runs a section of docs/jobs.md in the working directory."""
    jobs = (Path(__file__).parents[2] / "docs" / "jobs.md").read_text()
    section = jobs.split(f"## {title}\n")[1].split("\n## ")[0]
    for code in re.findall(r"```python\n(.*?)```", section, re.DOTALL):
        exec(code, {})
    steps = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", section, re.MULTILINE)
    assert steps
    for command, shown in steps:
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert done.stderr + done.stdout == shown
