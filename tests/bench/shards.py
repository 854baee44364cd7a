#!/usr/bin/env python3
"""Measures the time and peak memory of reducing N shards as one tensor, and ten times as many.

Both ways are measured: `axfold reduce --concat` on the shards, and `axfold merge` on their saved
states. The shards are hard links to a few cached files. axfold and axfoldd come from PATH, and each
measurement has a daemon of its own. Exit status: 0 done, 1 a result was wrong, 2 could not do it.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
from agree import daemon_run, program_run

DISTINCT = 5  # files behind the links
COLUMNS = 64
OPS = "mean,std,max,count"
RUNS = 3


@dataclass(frozen=True)
class Cost:
    seconds: float
    client_mib: float
    daemon_mib: float


def resident_mib(pid: int) -> float:
    """The peak, where the kernel records one. 0 for a process that has ended."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return 0
    return max(map(int, re.findall(r"Vm(?:HWM|RSS):\s+(\d+)", status)), default=0) / 1024


def command_cost(folder: Path, device: str, arguments: list[str]) -> tuple[Cost, dict]:
    """The quickest of several runs, then one more whose memory is watched."""
    command = ["axfold", *arguments, "--device", device, "--json"]
    with daemon_run(folder, device) as daemon:
        times = []
        for _ in range(RUNS):
            start = time.perf_counter()
            run = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE)
            times.append(time.perf_counter() - start)
        client_mib = daemon_mib = 0.0
        # Not from rusage, whose peak would begin at this script's own.
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as client:
            while client.poll() is None:
                client_mib = max(client_mib, resident_mib(client.pid))
                daemon_mib = max(daemon_mib, resident_mib(daemon))
                time.sleep(0.0005)
    return Cost(min(times), client_mib, daemon_mib), json.loads(run.stdout)["results"]


def shards_make(folder: Path, device: str, count: int, kibibytes: int) -> np.ndarray:
    """Makes N.npy and N.state for each N below `count`. Returns the distinct rows."""
    shape = (DISTINCT, (kibibytes << 10) // (4 * COLUMNS), COLUMNS)
    x = np.random.default_rng(1).standard_normal(shape, np.float32)
    x += np.arange(1, DISTINCT + 1, dtype=np.float32).reshape(-1, 1, 1)
    with daemon_run(folder, device):
        for i, shard in enumerate(x):
            path, state = folder / f"{i}.npy", folder / f"{i}.state"
            np.save(path, shard)
            program_run("axfold", "reduce", OPS, path, "--axis", "0", "--save-state", state)
    for i in range(DISTINCT, count):
        for suffix in ("npy", "state"):
            (folder / f"{i}.{suffix}").hardlink_to(folder / f"{i % DISTINCT}.{suffix}")
    return x.reshape(-1, COLUMNS).astype(np.float64)


def results_are_right(results: dict, x: np.ndarray, repeats: int) -> bool:
    expected = {"mean": x.mean(axis=0), "std": x.std(axis=0), "max": x.max(axis=0)}
    return results["count"]["values"] == [len(x) * repeats] * COLUMNS and all(
        np.allclose(results[op]["values"], values, rtol=3e-7, atol=0)
        for op, values in expected.items()
    )


def ways_measure(folder: Path, device: str, count: int, kibibytes: int) -> bool:
    x = shards_make(folder, device, 10 * count, kibibytes)
    ways = {
        "concat": (["reduce", OPS, "--axis", "0", "--concat"], "npy"),
        "merge": (["merge"], "state"),
    }
    right = True
    print("way\tshards\tseconds\tclient_mib\tdaemon_mib")
    for way, (arguments, suffix) in ways.items():
        costs = []
        for shards in (count, 10 * count):
            paths = [f"{i}.{suffix}" for i in range(shards)]
            cost, results = command_cost(folder, device, arguments + paths)
            costs.append(astuple(cost))
            print(way, shards, *(f"{figure:.3f}" for figure in costs[-1]), sep="\t")
            if not results_are_right(results, x, shards // DISTINCT):
                print(f"shards.py: {way} of {shards} shards is wrong", file=sys.stderr)
                right = False
        ratios = (f"{many / few:.2f}" if few else "-" for few, many in zip(*costs, strict=True))
        print(way, "ratio", *ratios, sep="\t")
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu, cuda (the default) or cuda:N")
    parser.add_argument("--shards", type=int, default=200, help="the smaller number (200)")
    parser.add_argument("--kib", type=int, default=1024, help="the size of a shard (1024)")
    options = parser.parse_args()
    if options.shards < 1 or options.shards % DISTINCT or options.kib < 1:
        parser.error(f"--kib must be positive, and --shards a positive multiple of {DISTINCT}")
    try:
        with tempfile.TemporaryDirectory(prefix="axfold-") as folder:
            right = ways_measure(Path(folder), options.device, options.shards, options.kib)
            return 0 if right else 1
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"shards.py: {str(error)[:300]}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
