#!/usr/bin/env python3
"""Prints the median microseconds of PyTorch's x.sum().item() on 1024 resident f32, in process."""

import statistics
import sys
import time

COUNT = 1024
WARM_UPS = 1000
CALLS = 5000


def main() -> None:
    try:
        import torch
    except ImportError as error:
        sys.exit(f"cannot time PyTorch: {error}")
    x = torch.arange(COUNT, dtype=torch.float32, device="cuda")
    times: list[int] = []
    for _ in range(WARM_UPS + CALLS):
        start = time.perf_counter_ns()
        value = x.sum().item()
        times.append(time.perf_counter_ns() - start)
        if value != COUNT * (COUNT - 1) // 2:
            sys.exit(f"PyTorch's sum is {value}")
    print(statistics.median(times[WARM_UPS:]) / 1000)


if __name__ == "__main__":
    main()
