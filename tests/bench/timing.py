"""Timing whole processes, for files.py and its cases."""

import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


class MeasureError(Exception):
    pass


@dataclass
class Line:
    case: str
    seconds: float
    peer: str
    peer_seconds: float
    most: float | None  # the target for seconds / peer_seconds

    def is_met(self) -> bool:
        return self.most is None or self.seconds / self.peer_seconds <= self.most

    def show(self) -> None:
        verdict = (
            ""
            if self.most is None
            else f"<= {self.most:.3g}  {'met' if self.is_met() else 'MISSED'}"
        )
        print(
            f"{self.case:26}{self.seconds * 1e3:10.3f}  "
            f"{self.peer:18}{self.peer_seconds * 1e3:10.3f}"
            f"{self.seconds / self.peer_seconds:9.4f}  {verdict}".rstrip(),
            flush=True,
        )


def require(holds: bool, what: str) -> None:
    if not holds:
        raise MeasureError(what)


def process(*arguments: str | Path) -> Callable[[], None]:
    """The subprocess module would add more time than `cat` takes."""
    words = [str(argument) for argument in arguments]
    program = shutil.which(words[0]) or words[0]
    environment = dict(os.environ)
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]

    def run() -> None:
        child = os.posix_spawn(program, words, environment, file_actions=silence)
        require(os.waitpid(child, 0)[1] == 0, f"{' '.join(words)} failed")

    return run


def medians(rounds: int, *calls: Callable[[], object], pause: float = 0) -> list[float]:
    """The calls take turns, so that a change in the machine's load meets them all."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, seconds in zip(calls, times, strict=True):
            if pause:
                time.sleep(pause)
            start = time.perf_counter()
            call()
            seconds.append(time.perf_counter() - start)
    return [statistics.median(seconds) for seconds in times]


def peak_memory(*arguments: str | Path) -> float:
    """In MiB. A child's own rusage would include this process's peak."""
    peak = 0
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
            peak = int(found[1]) if found else peak
            time.sleep(0.005)
    return peak / 1024
