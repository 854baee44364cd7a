"""What the package declares again for ctypes agrees with the C headers."""

import ctypes
import re
import subprocess
from pathlib import Path

from axfold import _constants, _library

ROOT = Path(__file__).parents[2]
HEADERS = ["client/include/axfold.h", "client/python/shim/shim.h"]
HEADERS += [
    f"client/jobs/{name}.h" for name in ("describe", "diff", "op_names", "resident", "source")
]

STRUCTURES = {
    "BatchOptions": "axf_batch_options",
    "Comparison": "struct comparison",
    "ConnectOptions": "axf_connect_options",
    "Failure": "struct failure",
    "Findings": "struct diff_findings",
    "Info": "axf_info",
    "InputOptions": "struct input_options",
    "Locator": "struct locator",
    "MergeOptions": "axf_merge_options",
    "NameList": "axf_name_list",
    "NameOptions": "axf_name_options",
    "Outcome": "struct outcome",
    "Reading": "struct reading",
    "ReduceOptions": "axf_reduce_options",
    "SavedState": "axf_saved_state",
    "Selection": "struct selection",
    "Side": "struct diff_side",
    "Source": "struct source",
    "StateInfo": "axf_state_info",
    "TableOptions": "struct table_options",
    "View": "axf_view",
}
# A structure that Python allocates, or indexes, must not be shorter than C takes it to be.
ALLOCATED = ["Comparison", "Failure", "InputOptions", "Locator", "Reading", "View"]
SCALARS = {"void": "-", "bool": "b", "char": "c", "double": "d", "size_t": "z", "uint8_t": "u"}
SCALARS |= dict.fromkeys(
    ["int", "enum", "axf_status", "axf_op", "axf_dtype", "axf_byte_order"], "i"
)


def test_numbers_and_structures():
    numbers = {name: number for name, number in vars(_constants).items() if name.isupper()}
    claims = [f"(uint64_t){name} == {number % 2**64}u" for name, number in numbers.items()]
    claims += [f"offsetof(axf_{kind}_info, name) == 0" for kind in ("name", "device")]
    for name, mirror in vars(_library).items():
        if not isinstance(mirror, type(ctypes.Structure)) or name == "Options":
            continue
        c_type = STRUCTURES[name]
        if name in ALLOCATED:
            claims.append(f"sizeof({c_type}) == {ctypes.sizeof(mirror)}")
        for member, _ in mirror._fields_:
            field = getattr(mirror, member)
            claims.append(f"offsetof({c_type}, {member}) == {field.offset}")
            claims.append(f"sizeof((({c_type} *)0)->{member}) == {field.size}")
    lines = [f'#include "{header}"' for header in HEADERS]
    lines += [f'_Static_assert({claim}, "");' for claim in claims]
    command = ["cc", "-fsyntax-only", "-D_GNU_SOURCE", f"-I{ROOT}", "-xc", "-"]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)


def letter(declaration):
    """A parameter's or a result's type, as a signature writes it."""
    words = declaration.replace("*", " * ").split()
    if words[:3] == ["const", "char", "*"] and words.count("*") == 1:
        return "s"
    if words[:2] == ["struct", "failure"]:
        return "f"
    return "p" if "*" in words or "[" in declaration else SCALARS[words[0]]


def test_functions():
    source = "".join((ROOT / header).read_text() for header in HEADERS)
    prototypes = re.findall(r"^AXF_API ([^(;]*?)(\w+)\(([^)]*)\);", source, re.MULTILINE)
    declared = _library._SLOW | _library._QUICK
    found = {
        name: f"{letter(result)} {''.join(map(letter, parameters.split(',')))}".removesuffix(" -")
        for result, name, parameters in prototypes
        if name in declared
    }
    assert found == declared | {"axp_dlpack_name": "s b"}  # Python wants that string's address
