#!/usr/bin/env python3
"""Times other libraries on a table of cases, and prints rows of name, peer and microseconds.

A time is the wall time of 20 queued calls on resident data, as the median of 5 batches. Each peer
has a process of its own, and nothing else runs while it is timed. A case that fails, crashes or
hangs gets "-" for a time, and its cause goes to standard error.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from multiprocessing.connection import Connection

from idioms import PEERS, Peer
from tables import Case, cases_read, peer_times_read

DEFAULT_PEERS = {"cuda": ["torch", "jax", "cupy", "torch.compile"], "cpu": ["torch", "numpy"]}
CACHING_PEERS = ("torch.compile", "cupy")  # they keep compiled kernels on disk

CALLS = 20
BATCHES = 5
SLOW_SECONDS = 0.02  # a slower call is a batch by itself
VERY_SLOW_SECONDS = 0.2  # and this one is timed just once
START_SECONDS = 120  # to import a library
CASES_PER_JOB = 4  # fewer do not repay the start of a process


def case_time(peer: Peer, case: Case, warm_only: bool) -> float:
    """In seconds a call."""
    x = peer.data(case)
    function = peer.function(case)
    peer.wait([x])

    def batch_time(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls - 1):
            function(x)
        peer.wait(function(x))
        return (time.perf_counter() - start) / calls

    seconds = batch_time(1)
    if warm_only:
        return seconds
    if peer.compiles or seconds <= VERY_SLOW_SECONDS:
        seconds = batch_time(1)
    if seconds > VERY_SLOW_SECONDS:
        return seconds
    calls = CALLS if seconds <= SLOW_SECONDS else 1
    return statistics.median(batch_time(calls) for _ in range(BATCHES))


def error_describe(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


def worker_run(
    pipe: Connection, name: str, device: str, cases: list[Case], warm_only: bool
) -> None:
    """Sends None once it is ready, then for each case its seconds or the cause of its failure."""
    os.dup2(2, 1)  # what a library prints is no part of the table
    probe = Case("probe", ("sum",), "f32", (1,), (0,))
    try:
        peer = PEERS[name](device)
        peer.wait([peer.data(probe)])
    except Exception as error:
        pipe.send(error_describe(error))
        return
    pipe.send(None)
    for case in cases:
        try:
            pipe.send(case_time(peer, case, warm_only))
        except Exception as error:
            # A fault on the GPU spoils the context. Then this raises, and a new process goes on.
            peer.wait([peer.data(probe)])
            pipe.send(error_describe(error))


def answer_receive(pipe: Connection, seconds: float) -> float | str | None:
    if not pipe.poll(seconds):
        raise EOFError(f"no answer within {seconds:g} s")
    return pipe.recv()


def peer_run(
    name: str, cases: list[Case], options: argparse.Namespace, warm_only: bool = False
) -> Iterator[tuple[Case, float | str]]:
    """Yields every case once, with a new process after each that dies or hangs."""
    context = multiprocessing.get_context("spawn")
    left = sorted(cases, key=lambda case: case.dtype)  # neighbours share their data
    while left:
        pipe, far_end = context.Pipe(duplex=False)
        worker = context.Process(
            target=worker_run, args=(far_end, name, options.device, left, warm_only)
        )
        worker.start()
        far_end.close()
        started = False
        try:
            if refusal := answer_receive(pipe, START_SECONDS):
                raise EOFError(refusal)
            started = True
            while left:
                answer = answer_receive(pipe, options.timeout)
                yield left.pop(0), answer
        except EOFError as error:
            for _ in range(1 if started else len(left)):
                yield left.pop(0), str(error) or "the process died"
        finally:
            worker.kill()
            worker.join()
            pipe.close()


def caches_warm(work: dict[str, list[Case]], options: argparse.Namespace) -> None:
    """Compiles in several processes at once, for the timed process to find in the cache."""
    with ThreadPoolExecutor(options.jobs * len(CACHING_PEERS)) as pool:
        for share, name in enumerate(CACHING_PEERS, 1):
            cases = work.get(name, [])
            jobs = min(options.jobs // share, len(cases) // CASES_PER_JOB)
            for job in range(jobs if jobs > 1 else 0):
                pool.submit(list, peer_run(name, cases[job::jobs], options, warm_only=True))


def options_parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cases", required=True, metavar="FILE", help="the table; '-' is standard input")
    add("--device", choices=DEFAULT_PEERS, default="cuda")
    add("--peers", metavar="A,B", help=f"of {', '.join(PEERS)}; by default the device's")
    add("--match", default="*", metavar="GLOB", help="only the cases whose names match")
    add("--fastest-from", metavar="FILE", help="only each case's fastest peer in earlier output")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for one case (60)")
    add("--jobs", type=int, default=min(len(os.sched_getaffinity(0)) // 2, 8) or 1,
        help="processes that compile before any timing; 1 for none")  # fmt: skip
    options = parser.parse_args()
    options.peers = options.peers.split(",") if options.peers else DEFAULT_PEERS[options.device]
    for name in options.peers:
        if name not in PEERS or name == ("numpy" if options.device == "cuda" else "cupy"):
            parser.error(f"there is no peer '{name}' on {options.device}")
    if options.jobs < 1 or options.timeout <= 0:
        parser.error("--jobs and --timeout must be positive")
    return options


def main() -> None:
    options = options_parse()
    cases = [case for case in cases_read(options.cases) if fnmatchcase(case.name, options.match)]
    if not cases:
        sys.exit(f"{options.cases}: no case matches '{options.match}'")
    earlier = peer_times_read(options.fastest_from) if options.fastest_from else {}

    work: dict[str, list[Case]] = {name: [] for name in options.peers}
    for case in cases:
        known = {name: us for name, us in earlier.get(case.name, {}).items() if name in work}
        for name in [min(known, key=known.__getitem__)] if known else work:
            work[name].append(case)

    caches_warm(work, options)
    for name, own_cases in work.items():
        start = time.perf_counter()
        for case, answer in peer_run(name, own_cases, options):
            if isinstance(answer, str):
                print(f"{case.name}: {name}: {answer}", file=sys.stderr)
            shown = "-" if isinstance(answer, str) else f"{answer * 1e6:.1f}"
            print(case.name, name, shown, sep="\t", flush=True)
        seconds = time.perf_counter() - start
        print(f"{name}: {len(own_cases)} cases in {seconds:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
