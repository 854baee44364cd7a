"""Shared arrays are reduced where they lie, and their memory lasts exactly as long as they do."""

import gc
import mmap
import os
from ctypes import CDLL, c_size_t, c_void_p

import numpy as np
from support import quota_used, wait_until

import axfold


def test_views_are_shared_and_copies_are_not():
    x = axfold.empty((5, 7), np.int16)
    assert (x.shape, x.dtype, x.flags.writeable) == ((5, 7), np.int16, True)
    assert all(map(axfold.is_shared, [x, x.T, x[::-2, 3], x.view(np.uint8)]))
    assert not any(map(axfold.is_shared, [x.copy(), x + 1, "x.npy", "@x"]))


def test_the_client_never_reads_a_shared_array():
    x = axfold.empty(1 << 20, np.float32)
    x[:] = 2
    libc, pages = CDLL(None), (c_void_p(x.ctypes.data), c_size_t(x.nbytes))
    assert libc.mprotect(*pages, 0) == 0  # a copy would now crash
    try:
        found = axfold.sum(x), axfold.sum(x[::-4])
    finally:
        assert libc.mprotect(*pages, mmap.PROT_READ | mmap.PROT_WRITE) == 0
    assert found == (2 << 20, 2 << 18)
    x[5] = 9
    assert axfold.argmax(x) == 5


def test_a_view_keeps_the_memory_and_the_last_one_frees_it():
    size = 1 << 30  # more than any staging memory; its pages are never touched
    view = axfold.empty(size, np.uint8)[-100:]
    gc.collect()
    view[:] = 3
    assert axfold.sum(view) == 300
    assert quota_used("shared_memory") >= size
    del view
    wait_until(lambda: axfold.devices() and quota_used("shared_memory") < size)


def test_arrays_outlive_their_connection():
    x = axfold.empty((2, 1 << 18), np.float64)
    x[:] = 1.5
    result = axfold.sum(x, axis=0)
    axfold.disconnect()
    gc.collect()
    assert np.all(x == 1.5) and np.all(result == 3)
    assert axfold.max(x) == 1.5


def test_a_later_call_does_not_overwrite_a_result():
    x = np.ones((2, 1 << 18))
    first, second = axfold.sum(x, axis=0), axfold.sum(2 * x, axis=0)
    assert np.all(first == 2) and np.all(second == 4)


def test_calls_leak_no_descriptors_or_handles(folder):
    np.save(folder / "x.npy", np.ones(9))

    def calls_run():
        for _ in range(50):
            axfold.count(axfold.empty(5000))
            axfold.State("sum", np.float64, (9,)).add(folder / "x.npy").result()
            axfold.sum(np.ones((2, 20000)), axis=0)
        gc.collect()
        axfold.devices()
        return len(os.listdir("/proc/self/fd")), quota_used("handles")

    before, after = calls_run(), calls_run()
    assert after[0] <= before[0] and after[1] < before[1] + 10
