#!/usr/bin/env python3
"""The peer of `axfold describe`: statistics of each tensor of a bf16 .safetensors file, as JSON.

It maps the file, as the safetensors package does, so that it needs nothing but PyTorch.
"""

import json
import mmap
import sys

import torch


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    start = 8 + int.from_bytes(data[:8], "little")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    results = {}
    for name, entry in json.loads(data[8:start]).items():
        begin, end = entry["data_offsets"]
        stored = torch.frombuffer(
            data, dtype=torch.bfloat16, count=(end - begin) // 2, offset=start + begin
        )
        values = stored.to(device).float()
        results[name] = {
            "min": values.min().item(),
            "max": values.max().item(),
            "mean": values.mean().item(),
            "std": values.std(correction=0).item(),
            "count_nonzero": values.count_nonzero().item(),
            "count_nan": values.isnan().sum().item(),
            "count_inf": values.isinf().sum().item(),
        }
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main()
