"""The examples of docs/python.md run as they are written, in order."""

import re
from pathlib import Path

import axfold

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


def test_examples(folder, monkeypatch):
    monkeypatch.chdir(folder)
    text, names = PAGE.read_text(), {"__name__": "__main__"}
    blocks = list(re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    assert blocks
    try:
        for block in blocks:
            if not re.search(r"\b(torch|cupy)\b", block[1]):  # test_torch.py has those
                lines_before = "\n" * text.count("\n", 0, block.start(1))
                exec(compile(lines_before + block[1], PAGE, "exec"), names)
    finally:
        axfold.disconnect()
