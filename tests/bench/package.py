#!/usr/bin/env python3
"""Checks the Python package with a daemon that has a GPU.

axfold and axfoldd come from PATH. Each part has a daemon of its own, on a private socket.
Exit status: 0 all is right, 1 something is wrong, 2 could not do all of it.
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Callable
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

import numpy as np
from agree import STD_BOUND, daemon_run, program_run

import axfold

WORKERS = 32
PATIENCE = 60  # seconds


def verdict(label: str, right: object) -> bool:
    print(f"{label}: {'right' if right else 'WRONG'}", flush=True)
    return bool(right)


def worker_run(index: int, device: str, answers: "Queue[bool]", release: Event) -> None:
    x = axfold.empty((1024, 1024), np.float32)
    x[:] = np.random.default_rng(index).normal(index, 1, x.shape)
    expected = x.std(axis=0, dtype=np.float64)
    results = [axfold.reduce(x, ["std"], axis=0, device=device) for _ in range(20)]
    answers.put(
        all(found.device.startswith(device) for found in results)
        and all(np.allclose(found["std"], expected, STD_BOUND, 0) for found in results)
        and "libcuda" not in Path("/proc/self/maps").read_text()
    )
    release.wait(PATIENCE)


def workers_check(device: str) -> bool:
    """The workers stay alive and connected while the contexts are counted."""
    axfold.sum(np.ones(8), device=device)  # so that they inherit a connection
    fork = multiprocessing.get_context("fork")
    answers, release = fork.Queue(), fork.Event()
    workers = [
        fork.Process(target=worker_run, args=(index, device, answers, release), daemon=True)
        for index in range(WORKERS)
    ]
    for worker in workers:
        worker.start()
    try:
        agree = all([answers.get(timeout=PATIENCE) for _ in workers])
        right = verdict(f"{WORKERS} forked workers on {device}, none with CUDA loaded", agree)
        if device != "cpu":
            query = ("--query-compute-apps=pid,used_memory", "--format=csv,noheader")
            contexts = program_run("nvidia-smi", *query).splitlines()
            right &= verdict(f"one context, of {contexts}", len(contexts) == 1)
        return right
    finally:
        release.set()
        for worker in workers:
            worker.join()


def round_trip(label: str, device: str, view: Callable[..., Any], wait: Callable[[], Any]) -> bool:
    x = np.arange(1 << 22, dtype=np.float32).reshape(4096, 1024) % 1021
    resident = axfold.put("trip", x, device=device)
    mapped, copied = view(resident), view(resident, copy=True)
    read = mapped[-1].tolist() == x[-1].tolist() and tuple(mapped.shape) == x.shape
    mapped *= 2
    mapped[7, 9] = x[7, 9] = 0
    wait()
    found = axfold.reduce(resident, ["sum"], axis=0)
    written = np.array_equal(found["sum"], 2 * x.sum(axis=0)) and found.device.startswith(device)
    del resident
    axfold.remove("trip")
    axfold.put("next", np.zeros_like(x), device=device)
    axfold.disconnect()
    kept = mapped[-1].tolist() == (2 * x[-1]).tolist()
    apart = copied[-1].tolist() == x[-1].tolist()
    return all(
        [
            verdict(f"{label} reads a resident tensor", read),
            verdict(f"the daemon reduces what {label} wrote", written),
            verdict(f"{label}'s view outlives the name and the connection", kept),
            verdict(f"{label}'s copy keeps the values from before", apart),
        ]
    )


def torch_check(device: str) -> bool:
    import torch

    x = torch.arange(240).reshape(12, 20).to(torch.bfloat16).T[::2]
    taken = axfold.sum(x, axis=1).tolist() == x.float().sum(dim=1).tolist()
    right = verdict("a strided bfloat16 tensor of PyTorch's on the CPU", taken)
    return round_trip("PyTorch", device, torch.from_dlpack, torch.cuda.synchronize) and right


def cupy_check(device: str) -> bool:
    import cupy

    return round_trip("CuPy", device, cupy.from_dlpack, cupy.cuda.runtime.deviceSynchronize)


# The workers come before this process has a context of its own.
PARTS = {"workers": workers_check, "torch": torch_check, "cupy": cupy_check}


def part_run(name: str, device: str) -> int:
    try:
        with (
            tempfile.TemporaryDirectory(prefix="axfold-") as folder,
            daemon_run(Path(folder), device),
        ):
            return 0 if PARTS[name](device) else 1
    except (axfold.Error, ImportError, OSError, subprocess.CalledProcessError) as error:
        print(f"package.py: {name}: {error}", file=sys.stderr)
        return 2
    finally:
        axfold.disconnect()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--device", default="cuda", help="cuda (the default), cuda:N or cpu")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is named {unknown.pop()}")
    return max(part_run(name, options.device) for name in PARTS if name in (options.parts or PARTS))


if __name__ == "__main__":
    sys.exit(main())
