#!/usr/bin/env python3
"""The peer of `axfold describe`: statistics of each tensor of a GGUF file, as JSON."""

import json
import sys

import gguf
import numpy as np


def main() -> None:
    results = {}
    for tensor in gguf.GGUFReader(sys.argv[1]).tensors:
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        results[tensor.name] = {
            "min": float(values.min()),
            "max": float(values.max()),
            "mean": float(values.mean()),
            "std": float(values.std()),
            "count_nonzero": int(np.count_nonzero(values)),
            "count_nan": int(np.count_nonzero(np.isnan(values))),
            "count_inf": int(np.count_nonzero(np.isinf(values))),
        }
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main()
