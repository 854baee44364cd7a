"""The order of rows, and reports. The page is tried in Chromium where that is installed."""

import contextlib
import csv
import html
import json
import os
import pty
import re
import shutil
import subprocess

import numpy as np
import pytest
from model_files import safetensors_write
from support import PATIENCE, command_json, command_run

import axfold

LAYERS = {f"h.{i}.w": np.arange(4, dtype="f4") * (i % 7 + 1) for i in sorted(range(12), key=str)}
HOSTILE = [
    "=cmd|' /c calc'!A1",
    'a,"b";+1',
    "</td><script>document.title='taken'</script>.1.<img src=x onerror=alert(1)>",
    "`` [link](http://x) \\| @user",
]


@pytest.fixture
def model(folder):
    return safetensors_write(folder / "model.safetensors", LAYERS)


def names_printed(*arguments, status=0):
    return [line.split()[0] for line in command_run(*arguments, status=status)[0].splitlines()[1:]]


def csv_read(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def test_layers_come_in_natural_order_and_json_in_the_files(folder, model):
    natural = [*(f"h.{i}.w" for i in range(12)), "total"]
    other = safetensors_write(folder / "b.safetensors", {k: -one for k, one in LAYERS.items()})
    assert names_printed("describe", model) == names_printed("ls", model) == natural
    assert names_printed("diff", model, other, status=1) == natural
    assert [one["tensor"] for one in command_json("describe", model)] == list(LAYERS)


def test_sort_puts_nan_and_then_the_largest_first(folder):
    tensors = {"none": [], "small": [1, 2], "wild": [np.inf, 0], "large": [-9, 1]}
    tensors = {name: np.array(values, "f4") for name, values in tensors.items()}
    path = safetensors_write(folder / "a.safetensors", tensors)
    assert names_printed("describe", path, "--sort", "std") == "wild large small none total".split()
    assert [
        one["tensor"] for one in command_json("describe", path, "--sort", "max", "--top", 2)
    ] == ["wild", "small"]
    for given in (path, tensors):
        assert list(axfold.describe_all(given, sort="absmax", top=2)) == ["wild", "large"]
    assert list(axfold.describe_all(list(tensors.values()), sort="count_inf", top=1)) == [2]
    assert "use tensor, elements, min" in command_run("describe", path, "--sort", "x", status=2)[1]


def terminal_run(*arguments):
    screen, line = pty.openpty()
    with subprocess.Popen(["axfold", *arguments], stdout=line, env=os.environ | {"NO_COLOR": "1"}):
        os.close(line)
        shown = b""
        with contextlib.suppress(OSError):  # the end of a terminal
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    return shown.decode().splitlines()


def test_a_terminal_gets_a_histogram_in_each_row(folder):
    tensors = {
        "ends": np.array([0.0] * 99 + [np.nan, 12]),
        "flat": np.arange(24.0),
        "same": np.ones(3),
    }
    lines = terminal_run("describe", safetensors_write(folder / "a.safetensors", tensors))
    assert [line[-12:] for line in lines[:4]] == [
        "distribution",
        "█          ▂",
        "█" * 12,
        "      █     ",
    ]
    (folder / "a.csv").write_text("x,y\n0,5\n0,5\n1,5\n0,2\n")
    lines = terminal_run("describe", folder / "a.csv")
    assert [line[-12:] for line in lines[1:]] == ["█          ▅", "▅          █"]


def test_csv_has_every_tensor_and_every_digit(folder, model):
    report = folder / "report.csv"
    assert command_run("describe", model, "-o", report) == ("", "")
    found = axfold.describe_all(model)
    assert {row["tensor"]: (np.float32(row["std"]), row["shape"]) for row in csv_read(report)} == {
        name: (one.std, "[4]") for name, one in found.items()
    }
    changed = LAYERS | {"h.3.w": LAYERS["h.3.w"] + 0.1, "extra": np.ones((2, 2))}
    found = axfold.diff_all(changed, model, output=report)
    rows = {row["tensor"]: row for row in csv_read(report)}
    assert {name: row["verdict"] for name, row in rows.items()} == {
        k: v.verdict for k, v in found.items()
    }
    assert float(rows["h.3.w"]["rel_l2"]) == found["h.3.w"].rel_l2_error
    assert (rows["extra"]["shape"], rows["extra"]["rel_l2"]) == ("[2,2]", "")


def test_names_stay_text_in_csv_and_markdown(folder):
    tensors = dict.fromkeys([*HOSTILE, "line\nbreak"], np.ones(1))
    axfold.describe_all(tensors, output=folder / "a.csv")
    assert [row["tensor"] for row in csv_read(folder / "a.csv")] == [
        *("'" + HOSTILE[0], 'a,"b";\'+1', *HOSTILE[2:], "line\\x0abreak")
    ]
    axfold.describe_all(tensors, output=folder / "a.md")
    rows = [re.split(r"(?<!\\)\|", line) for line in (folder / "a.md").read_text().splitlines()]
    assert len(rows) == len(tensors) + 3 and len({len(row) for row in rows}) == 1
    assert rows[5][1] == " ``` `` [link](http://x) \\x5c\\| @user ``` "


def test_a_report_replaces_no_input_and_is_never_partial(folder, model):
    tables = [folder / name for name in ("a.csv", "b.csv")]
    for table in tables:
        table.write_text("1,2\n3,4\n")
    for arguments in (["-o", *tables], [tables[0], "-o", tables[0]]):
        assert "may be an input" in command_run("describe", *arguments, status=2)[1]
    assert (
        "not written"
        in command_run("describe", model, folder / "absent", "-o", tables[0], status=2)[1]
    )
    assert tables[0].read_text() == "1,2\n3,4\n"
    assert ".md or .html" in command_run("describe", model, "-o", folder / "a.npy", status=2)[1]
    tables[0].chmod(0o600)
    for _ in range(2):
        command_run("describe", *tables, "-o", folder / "report.csv")
    assert (folder / "report.csv").stat().st_mode & 0o077 == 0


# It uses the page as a reader would, and leaves what it saw in an element of its own.
PROBE = """<script>
const names = () => [...document.querySelectorAll("tbody tr:not([hidden])")].map(
  (row) => row.cells[0].textContent);
const click = (name) => [...document.querySelectorAll("button")].find(
  (button) => button.textContent === name).click();
const count = (selector) => document.querySelectorAll(selector).length;
const seen = {title: document.title, images: count("img"), paths: count("td path"),
  dots: count("#chart circle"),
  legend: [...document.querySelectorAll("#legend li")].map((entry) => entry.textContent)};
click("max_abs"); seen.largest = names();
click("max_abs"); seen.least = names();
click("tensor"); filter.value = "h.1"; filter.dispatchEvent(new Event("input"));
seen.filtered = names();
document.body.appendChild(document.createElement("output")).textContent = JSON.stringify(seen);
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_in_a_browser(folder):
    b = LAYERS | dict.fromkeys(HOSTILE, np.arange(4, dtype="f4"))
    a = {name: array + 2 ** (place - 4) for place, (name, array) in enumerate(b.items())}
    page = folder / "report.html"
    axfold.diff_all(a, b, output=page)
    assert not re.search(r"<[^>]*\b(src|href)=|url\(|@import", page.read_text())
    page.write_text(page.read_text() + PROBE)
    # Nothing but the page is to be fetched, so no name resolves.
    options = ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    command = ["chromium", *options, f"--user-data-dir={folder / 'profile'}", page.as_uri()]
    document = subprocess.check_output(
        command, stderr=subprocess.DEVNULL, timeout=PATIENCE, text=True
    )
    assert json.loads(html.unescape(re.search("<output>(.*)</output>", document)[1])) == {
        "title": "axfold diff a b",
        "images": 0,
        "paths": 2 * len(b),
        "dots": 13,
        "legend": [HOSTILE[2].replace(".1.", ".*."), "h.*.w"],
        "largest": list(b)[::-1],
        "least": list(b),
        "filtered": ["h.1.w", "h.10.w", "h.11.w"],
    }
