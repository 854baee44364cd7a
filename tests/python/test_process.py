"""The GIL, Ctrl-C, threads, fork, and daemons that come and go."""

import fcntl
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import termios
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import PATIENCE, daemon_run, job_count, wait_until

import axfold

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
FORK = multiprocessing.get_context("fork")


@pytest.fixture
def endless():
    """A sparse file of 64 TiB, whose sum runs until something stops it."""
    descriptor = os.memfd_create("endless")
    os.ftruncate(descriptor, 1 << 46)
    yield axfold.File(f"/proc/self/fd/{descriptor}", dtype="float32")
    os.close(descriptor)


def in_child(function):
    def run():
        function()
        os._exit(0)  # Python's own exit fails in the child of an executor's thread

    child = FORK.Process(target=run, daemon=True)
    child.start()
    child.join(PATIENCE)
    assert child.exitcode == 0


def interrupted(call, meanwhile=lambda: None, under_way=lambda: job_count() == 1):
    """Once `call` is under way, another thread runs `meanwhile` and sends Ctrl-C."""
    ended = threading.Event()

    def interrupt():
        try:
            wait_until(lambda: ended.is_set() or under_way())
            return meanwhile()
        finally:
            if not ended.is_set():
                os.kill(os.getpid(), signal.SIGINT)

    # A shell starts background jobs with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
            outcome = pool.submit(interrupt)
            try:
                call()
            finally:
                ended.set()
    finally:
        signal.signal(signal.SIGINT, previous)
    return outcome.result()


@pytest.mark.parametrize("function", [axfold.sum, axfold.describe, axfold.median])
def test_ctrl_c_stops_the_call_and_the_daemons_work(endless, function):
    interrupted(lambda: function(endless))
    wait_until(lambda: job_count() == 0)
    assert axfold.sum([1, 2]) == 3


@pytest.mark.parametrize("start", [b"\x93NUMPY", b"1,2\n" * 9000], ids=["header", "table"])
def test_ctrl_c_stops_the_wait_for_a_silent_pipe(start):
    reader, writer = os.pipe()

    def is_drained():
        return fcntl.ioctl(reader, termios.FIONREAD, bytes(4)) == bytes(4)

    try:
        os.write(writer, start)
        interrupted(lambda: axfold.sum(f"/proc/self/fd/{reader}"), under_way=is_drained)
    finally:
        os.close(reader)
        os.close(writer)


def test_another_thread_runs_and_reduces_during_a_call(endless):
    assert interrupted(lambda: axfold.sum(endless), lambda: axfold.sum([1, 2])) == 3


def test_a_fork_during_a_call_leaves_the_child_able_to_reduce(endless):
    def child():
        assert axfold.sum([1, 2]) == 3

    interrupted(lambda: axfold.sum(endless), lambda: in_child(child))


def test_a_fork_while_a_state_is_in_use_leaves_it_stale_and_not_locked(endless):
    state = axfold.State("sum", np.float32)

    def child():
        with pytest.raises(axfold.StaleError, match="parent"):
            state.result()

    interrupted(lambda: state.add(endless), lambda: in_child(child))


def test_threads_get_their_own_answers():
    shared = axfold.empty((12, 3000), np.int64)
    shared[:] = np.arange(12)[:, None]
    state = axfold.State("sum", np.int64, (None,))
    start = threading.Barrier(12)

    def work(index):
        start.wait(PATIENCE)
        for size in range(1, 40000, 2000):
            own = axfold.empty(size, np.int64)
            own[:] = index
            assert axfold.sum(own) == axfold.sum(own.copy()) == index * size
            assert axfold.sum(shared[index]) == index * 3000
        state.add(shared[index])

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(work, range(12)))
    assert state.result() == shared.sum()


def worker_sum(index):
    x = axfold.empty(5000, np.int32)
    x[:] = index
    return axfold.sum(x) + axfold.sum("@base")


def test_forked_workers_and_their_parent_reduce_at_once():
    axfold.put("base", np.array([7]))
    with FORK.Pool(4) as pool:
        theirs = pool.map_async(worker_sum, range(64))
        ours = list(map(worker_sum, range(64)))
        assert theirs.get(PATIENCE) == ours == [5000 * index + 7 for index in range(64)]
    axfold.remove("base")


def test_a_child_that_drops_what_it_inherited_takes_nothing_from_the_parent():
    held = {"array": axfold.empty(5000), "state": axfold.State("sum", np.float64, (None,))}
    held["array"][:] = 1
    held["state"].add(held["array"])

    def child():
        assert axfold.sum(held["array"]) == 5000
        held.clear()
        gc.collect()
        axfold.disconnect()

    in_child(child)
    assert axfold.is_shared(held["array"])
    assert held["state"].add(held["array"]).result() == 10000


def test_a_named_socket_with_no_daemon_is_an_error(elsewhere):
    with pytest.raises(axfold.NoDaemonError, match=str(elsewhere)):
        axfold.sum("@x")


def test_a_daemon_dies_during_a_call_and_another_takes_over(elsewhere, endless):
    with daemon_run(elsewhere) as daemon, ThreadPoolExecutor(1) as pool:
        x = axfold.empty(5000)
        x[:] = 2
        state = axfold.State("sum", x.dtype, (None,)).add(axfold.put("x", x))
        saved = state.to_bytes()
        call = pool.submit(axfold.sum, endless)
        try:
            wait_until(lambda: job_count() == 1)
        finally:
            daemon.kill()
        assert isinstance(call.exception(PATIENCE), axfold.DisconnectedError)
    assert not axfold.is_shared(x)
    with daemon_run(elsewhere):
        assert axfold.sum(x) == axfold.sum(axfold.put("x", x)) == 10000
        with pytest.raises(axfold.StaleError):
            state.result()
        assert axfold.State.from_bytes(saved).result()["sum"] == 10000


def test_the_import_needs_only_numpy_and_the_exit_is_clean():
    program = """
import sys
sys.modules.update(dask=None, ml_dtypes=None)
import axfold
x = axfold.empty(9)
x[:] = 1
state = axfold.State("sum", x.dtype, x.shape).add(x)
print(state.result())
"""
    run = subprocess.run([sys.executable, "-W", "error", "-c", program], capture_output=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, b"9.0\n", b"")
