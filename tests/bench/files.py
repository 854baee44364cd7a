#!/usr/bin/env python3
"""Times the axfold command on files, each against its peer in the same run.

The daemon is this script's own, on a private socket, and the files are cached. Times are of whole
processes, but for numpy.loadtxt. They are medians, but for the slow scripts, which are timed
once. Answers are checked before they are timed. Exit status: 0 all targets are met, 1 one is
missed, 2 something could not be measured or an answer was wrong.
"""

import argparse
import importlib.util
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from agree import daemon_run, program_run
from stacks import compressed_measure, growth_measure, gzip_measure
from timing import Line, MeasureError, medians, peak_memory, process, require

CHECKPOINT_TENSORS = 128
CHECKPOINT_SIDE = 4096  # bf16, so 4 GiB in all
Q4_K_TENSORS = 130
Q4_K_SHAPE = (14336, 4096)  # of 144 bytes for 256 elements, so 4 GiB in all
TABLE_BLOCK_ROWS = 10_000
TABLE_BLOCKS = 16
TABLE_COLUMNS = 10


Answers = dict[str, dict[str, float]]


def described(path: Path) -> Answers:
    rows = map(json.loads, program_run("axfold", "describe", path, "--json").splitlines())
    return {
        row["tensor"]: {op: got["values"][0] for op, got in row["results"].items()} for row in rows
    }


def checkpoint_write(
    path: Path, shape: list[int], count: int, pieces: Iterable[np.ndarray]
) -> None:
    """`pieces` together hold the bf16 elements of all the tensors."""
    size = 2 * math.prod(shape)
    header = json.dumps(
        {
            f"layers.{i}.weight": {
                "dtype": "BF16",
                "shape": shape,
                "data_offsets": [i * size, (i + 1) * size],
            }
            for i in range(count)
        }
    ).encode()
    header += b" " * (-len(header) % 8)
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for piece in pieces:
            file.write(piece.data)


def bf16_draw(count: int) -> np.ndarray:
    values = np.random.default_rng(1).standard_normal(count, np.float32) * np.float32(0.02)
    return (values.view(np.uint32) >> 16).astype("<u2")


def small_measure(folder: Path, shrink: int) -> Iterator[Line]:
    path = folder / "small.npy"
    np.save(path, np.arange(1024, dtype=np.float32))
    require(
        program_run("axfold", "reduce", "sum", path) == f"{1023 * 512}\n", "the small sum is wrong"
    )
    ours, cat = medians(
        max(1000 // shrink, 1), process("axfold", "reduce", "sum", path), process("cat", path)
    )
    yield Line("reduce sum, 4 KiB", ours, "cat", cat, 2)


def answers_compare(ours: Answers, theirs: Answers) -> None:
    require(theirs.keys() == ours.keys(), "the peer found other tensors")
    for name, results in theirs.items():
        for op, value in results.items():
            require(
                math.isclose(ours[name][op], value, rel_tol=1e-5, abs_tol=1e-7),
                f"{op} of {name} differs",
            )


def checkpoint_measure(folder: Path, shrink: int) -> Iterator[Line]:
    path = folder / "model.safetensors"
    shape = [max(CHECKPOINT_SIDE // shrink, 1), CHECKPOINT_SIDE]
    size = math.prod(shape)
    pool = bf16_draw(2 * size)
    starts = (i * size // CHECKPOINT_TENSORS for i in range(CHECKPOINT_TENSORS))
    checkpoint_write(
        path, shape, CHECKPOINT_TENSORS, (pool[start : start + size] for start in starts)
    )
    answers = described(path)
    describe, check = medians(
        9, process("axfold", "describe", path), process("axfold", "check", path)
    )
    size_text = f"{path.stat().st_size / 2**30:.3g} GiB"
    yield Line(f"check, {size_text}", check, "describe", describe, None)

    require(importlib.util.find_spec("torch") is not None, "PyTorch is not installed")
    script: list[str | Path] = [sys.executable, Path(__file__).with_name("torch_describe.py"), path]
    # This run also brings PyTorch's own files into the cache.
    answers_compare(answers, json.loads(program_run(*script)))
    yield Line(
        f"describe, {size_text}",
        describe,
        "PyTorch script",
        medians(1, process(*script))[0],
        1 / 30,
    )


def pytorch_measure(folder: Path, shrink: int) -> Iterator[Line]:
    require(importlib.util.find_spec("torch") is not None, "PyTorch is not installed")
    import torch

    shape = [max(CHECKPOINT_SIDE // shrink, 1), CHECKPOINT_SIDE]
    elements = bf16_draw(math.prod(shape))
    paths = folder / "model.pt", folder / "model.safetensors"
    checkpoint_write(paths[1], shape, CHECKPOINT_TENSORS, [elements] * CHECKPOINT_TENSORS)
    weight = torch.from_numpy(elements.view(np.int16)).view(torch.bfloat16).reshape(shape)
    torch.save({f"layers.{i}.weight": weight.clone() for i in range(CHECKPOINT_TENSORS)}, paths[0])
    require(described(paths[0]) == described(paths[1]), "the two formats give other answers")
    ours, peer = medians(15, *(process("axfold", "describe", path) for path in paths))
    size_text = f"{paths[0].stat().st_size / 2**30:.3g} GiB"
    yield Line(f"describe, {size_text} .pt", ours, "safetensors", peer, 1.1)


def q4_k_write(path: Path, rows: int) -> None:
    """Random codes, under scales like a model's."""
    import gguf

    blocks = np.random.default_rng(1).integers(0, 256, (rows * Q4_K_SHAPE[1] // 256, 144), np.uint8)
    blocks[:, :4] = np.array([1e-4, 7.5e-4], "<f2").view(np.uint8)
    writer = gguf.GGUFWriter(path, "benchmark")
    for i in range(Q4_K_TENSORS):
        writer.add_tensor(
            f"blk.{i}.weight", blocks.reshape(rows, -1), raw_dtype=gguf.GGMLQuantizationType.Q4_K
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def gguf_measure(folder: Path, shrink: int) -> Iterator[Line]:
    require(importlib.util.find_spec("gguf") is not None, "the gguf package is not installed")
    path = folder / "model.gguf"
    q4_k_write(path, max(Q4_K_SHAPE[0] // shrink, 1))
    answers = described(path)
    [ours] = medians(3, process("axfold", "describe", path))
    memory = peak_memory("axfold", "describe", path)
    require(memory < 256, f"describe took {memory:.0f} MiB")
    start = time.perf_counter()
    theirs = program_run(sys.executable, Path(__file__).with_name("gguf_describe.py"), path)
    seconds = time.perf_counter() - start
    answers_compare(answers, json.loads(theirs))
    size_text = f"{path.stat().st_size / 2**30:.3g} GiB"
    yield Line(f"{size_text} Q4_K, in {memory:.0f} MiB", ours, "gguf script", seconds, 1 / 20)


def many_measure(folder: Path, shrink: int) -> Iterator[Line]:
    counts = [max(10_000 // shrink, 1) * factor for factor in (1, 10)]
    paths = [folder / f"{count}.safetensors" for count in counts]
    for path, count in zip(paths, counts, strict=True):
        elements = bf16_draw(16 * count)
        checkpoint_write(path, [4, 4], count, [elements])
        maxima = (elements.astype(np.uint32) << 16).view(np.float32).reshape(count, -1).max(axis=1)
        found = np.array([results["max"] for results in described(path).values()], np.float32)
        require(np.array_equal(found, maxima), f"the maxima of {count} tensors are wrong")
    few, many = medians(3, *(process("axfold", "describe", path) for path in paths))
    yield Line(f"describe, {counts[1]} tensors", many, f"{counts[0]} tensors", few, 12)


def table_measure(folder: Path, shrink: int) -> Iterator[Line]:
    path = folder / "table.csv"
    block = np.random.default_rng(1).normal(size=(TABLE_BLOCK_ROWS, TABLE_COLUMNS)) * 100
    arguments: list[str | Path] = ["axfold", "reduce", "sum", path, "--axis", "0"]
    for form in ("%d", "%.3f", "%.17g", "%.18e"):
        np.savetxt(path, block, form, ",")
        blocks = max(TABLE_BLOCKS // shrink, 1)
        expected = np.loadtxt(path, delimiter=",").sum(axis=0) * blocks
        path.write_bytes(path.read_bytes() * blocks)
        sums = np.array(program_run(*arguments).split(), np.float64)
        require(np.allclose(sums, expected, rtol=1e-9, atol=0), f"the sums of {form} are wrong")
        ours, theirs = medians(3, process(*arguments), lambda: np.loadtxt(path, delimiter=","))
        yield Line(
            f"table of {form}, {path.stat().st_size >> 20} MiB", ours, "numpy.loadtxt", theirs, 1
        )


CASES = {
    "small": small_measure,
    "checkpoint": checkpoint_measure,
    "pytorch": pytorch_measure,
    "gguf": gguf_measure,
    "gzip": gzip_measure,
    "compressed": compressed_measure,
    "growth": growth_measure,
    "many": many_measure,
    "table": table_measure,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds axfold and axfoldd")
    parser.add_argument("--case", action="append", choices=CASES, help="default: all")
    parser.add_argument("--device", default="auto", help="for the daemon")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="do 1/N of the work")
    arguments = parser.parse_args()
    if arguments.shrink < 1:
        parser.error("--shrink must be at least 1")
    for name in ("axfold", "axfoldd"):
        if not os.access(arguments.programs / name, os.X_OK):
            parser.error(f"{arguments.programs} holds no program {name}")
    os.environ["PATH"] = f"{arguments.programs.resolve()}{os.pathsep}{os.environ['PATH']}"

    status = 0
    with tempfile.TemporaryDirectory() as home, daemon_run(Path(home), arguments.device):
        print(f"{'case':26}{'ms':>10}  {'peer':18}{'ms':>10}{'ratio':>9}  target")
        for case in arguments.case or CASES:
            try:
                with tempfile.TemporaryDirectory() as folder:
                    for line in CASES[case](Path(folder), arguments.shrink):
                        line.show()
                        status = max(status, 0 if line.is_met() else 1)
            except (MeasureError, OSError, subprocess.CalledProcessError) as error:
                print(f"{case}: {error}", file=sys.stderr)
                status = 2
    return status


if __name__ == "__main__":
    sys.exit(main())
