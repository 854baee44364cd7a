"""The process's own arrays are reduced where they lie, with no daemon."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from test_process import in_child, interrupted

import axfold

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
# Its windows overlap, so that its sum takes days and no memory.
ENDLESS = np.lib.stride_tricks.sliding_window_view(np.ones(1 << 24, np.uint8), 1 << 23)


@pytest.fixture(autouse=True)
def no_daemon(elsewhere):
    pass


def output_of(program, **variables):
    environment = {key: value for key, value in os.environ.items() if "NUM_THREADS" not in key}
    command = [sys.executable, "-c", f"import os, axfold, numpy as np\n{program}"]
    return subprocess.check_output(command, env=environment | variables, text=True).split()


def test_every_kind_of_call_works_without_one():
    x = np.arange(2.0**20).reshape(4, -1)[:, ::-2]
    assert axfold.reduce(x, ["median", "histogram"], where=x > 0).device == "cpu"
    assert axfold.median(axfold.Concat([x, x])) == np.median(x)
    assert axfold.diff_all({"x": x}, {"x": x})["x"].verdict == axfold.diff(x, x).verdict == "equal"
    assert axfold.describe(x).max == x.max() and not axfold.check([x])
    saved = axfold.State("max", x.dtype).add(x).to_bytes()
    assert axfold.State.from_bytes(saved).merge(saved).result() == {"max": x.max()}


def test_a_large_array_is_not_copied_and_no_cuda_is_loaded():
    grown, cuda = output_of("""
import resource
x = np.ones((8192, 8192), np.float32)
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
axfold.var(x.T[::-1], axis=1), axfold.median(x), axfold.histogram(x), axfold.dot(x, x.T)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
print("libcuda" in open("/proc/self/maps").read())
""")
    assert int(grown) < 64 << 10 and cuda == "False"


def test_the_threads_obey_affinity_the_environment_and_the_setting():
    program = "print(axfold.get_num_threads())"
    assert output_of(program, OMP_NUM_THREADS="1") == ["1"]
    assert output_of(program, OMP_NUM_THREADS="1", AXFOLD_NUM_THREADS="999") == output_of(program)
    assert output_of(f"os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); {program}") == ["1"]
    assert output_of(f"axfold.set_num_threads(1); {program}") == ["1"]


def is_busy():
    """True once this process has computed for a while, which only the call under test does."""
    start = time.process_time()
    return lambda: time.process_time() > start + 0.2


@pytest.mark.parametrize("function", [axfold.sum, axfold.median, lambda x: axfold.check([x])])
def test_ctrl_c_stops_it_and_other_threads_run_meanwhile(function):
    large = np.ones(1 << 20)
    found = interrupted(lambda: function(ENDLESS), lambda: axfold.sum(large), is_busy())
    assert found == axfold.sum(large) == 1 << 20


def test_a_fork_during_a_call_leaves_the_child_a_pool_of_its_own():
    def child():
        assert axfold.sum(np.ones(1 << 20)) == 1 << 20

    interrupted(lambda: axfold.sum(ENDLESS), lambda: in_child(child), is_busy())


def test_a_timeout_stops_it():
    axfold.set_timeout(0.05)
    with pytest.raises(axfold.TimedOutError):
        axfold.sum(ENDLESS)
    axfold.set_timeout(None)
    assert axfold.sum(ENDLESS[0]) == 1 << 23
