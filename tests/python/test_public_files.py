"""Other projects' files, from $AXFOLD_PUBLIC_DATA, against their usual readers' values."""

import collections
import csv
import os
from pathlib import Path

import numpy as np
import pytest

import axfold

PUBLIC = Path(os.environ.get("AXFOLD_PUBLIC_DATA") or "absent")
# ggml's own library decodes these.
UNREAD = () if os.environ.get("AXFOLD_GGML_LIBRARY") else ("IQ1*", "IQ2*", "IQ3*")

pytestmark = pytest.mark.skipif(not PUBLIC.is_dir(), reason="AXFOLD_PUBLIC_DATA is not set")


# What the usual readers do not list.
LINKED = {"links_group/external_link"}


@pytest.mark.filterwarnings("ignore::axfold.OmissionWarning")
@pytest.mark.parametrize(
    "kind", ["torch", "gguf", "onnx_models", "hdf5", "netcdf", "zarr", "tiff", "fits", "mrc"]
)
def test_every_tensor_has_the_expected_values(kind):
    files = collections.defaultdict(dict)
    with (PUBLIC / "expected.tsv").open() as stream:
        for row in csv.DictReader(stream, delimiter="\t"):
            if row["file"].startswith(f"{kind}/") and f"{row['tensor'][:3]}*" not in UNREAD:
                files[row["file"]][row["tensor"]] = row
    assert len(files) >= (1 if kind == "mrc" else 5)
    for file, rows in files.items():
        found = axfold.describe_all(PUBLIC / file, exclude=UNREAD)
        assert found.keys() - LINKED == rows.keys()
        for name, row in rows.items():
            one = found[name]
            assert (",".join(map(str, one.shape)), one.count) == (row["shape"], int(row["count"]))
            if one.count:
                assert [float(one.min), float(one.max)] == [float(row["min"]), float(row["max"])]
                assert one.mean == pytest.approx(float(row["mean"]), rel=2e-7, nan_ok=True)


def test_blocks_decode_to_ggmls_own_bits():
    stem = PUBLIC / "gguf" / "made" / "ggml-all-types"
    with np.load(f"{stem}.expected.npz") as expected:
        for name in axfold.contents(f"{stem}.gguf", exclude=UNREAD):
            values = axfold.max(axfold.File(f"{stem}.gguf", name), axis=())
            assert values.tobytes() == expected[name].tobytes(), name
