#!/usr/bin/env python3
"""Joins the output of axfold-bench and peers.py into a Markdown table, and perhaps an SVG plot."""

import argparse
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from statistics import geometric_mean

from tables import peer_times_read, rows_read

LOSS = 1.03  # times the fastest peer's time; less is within the noise between runs

OWN = "axfold"
# A label and a colour, from a palette that the colour-blind can tell apart.
STYLES = {
    OWN: ("axfold", "#0050b3"),
    "torch": ("PyTorch", "#d55e00"),
    "torch.compile": ("torch.compile", "#e6b000"),
    "jax": ("JAX", "#009e73"),
    "cupy": ("CuPy", "#cc79a7"),
    "numpy": ("NumPy", "#777777"),
}

WIDTH, LEFT, RIGHT, TOP, PITCH = 760, 150, 735, 68, 14
MAX_RATIO = 32  # larger ones stand at the edge, so that those near 1 can be told apart


@dataclass(frozen=True)
class Row:
    name: str
    floor: float
    times: dict[str, float]  # axfold's and the peers'

    @property
    def fastest(self) -> str | None:
        peers = (name for name in self.times if name != OWN)
        return min(peers, key=self.times.__getitem__, default=None)

    @property
    def over_fastest(self) -> float | None:
        return self.times[OWN] / self.times[self.fastest] if self.fastest else None

    def ratio(self, name: str | None) -> float | None:
        return self.times[name] / self.floor if name in self.times else None


def style(name: str) -> tuple[str, str]:
    return STYLES.get(name, (name, "#000000"))


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def table_format(rows: list[Row], names: list[str]) -> str:
    columns = [[row.ratio(name) for row in rows] for name in names]
    columns += [[row.ratio(row.fastest) for row in rows], [row.over_fastest for row in rows]]
    lines = [
        ["Case", "Floor, µs", "axfold, µs", *(style(name)[0] for name in names)]
        + ["Fastest peer", "axfold ÷ fastest"],
        ["---"] + ["--:"] * (len(columns) + 2),
    ]
    losses = 0
    for i, row in enumerate(rows):
        cells = [number(column[i]) for column in columns]
        if row.fastest:
            cells[-2] = f"{style(row.fastest)[0]} {cells[-2]}"
        if (row.over_fastest or 0) > LOSS:
            cells[-1] = f"**{cells[-1]} loss**"
            losses += 1
        lines.append([row.name, f"{row.floor:.1f}", f"{row.times[OWN]:.1f}", *cells])

    def summary(label: str, combine: Callable[[list[float]], float]) -> list[str]:
        cells = [f"**{label}**", "", ""]
        for column in columns:
            values = [value for value in column if value is not None]
            part = f" ({len(values)} of {len(rows)})" if len(values) < len(rows) else ""
            cells.append(number(combine(values)) + part if values else "-")
        return cells

    lines += [summary("Geometric mean", geometric_mean), summary("Worst", max)]
    compared = sum(row.fastest is not None for row in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + (
        f"\n\nA library's column is its time over the floor. A loss is more than {LOSS - 1:.0%} "
        f"slower than the fastest peer: {losses} of {compared} cases."
    )


def text(x: float, y: float, words: str, extra: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y + 4}" {extra}>{escape(words)}</text>'


def mark(x: float, y: float, name: str, beyond: bool = False) -> str:
    colour = style(name)[1]
    if beyond:
        return f'<path d="M{x:.1f} {y - 4}l8 4l-8 4z" fill="{colour}"/>'
    if name == OWN:
        return f'<path d="M{x - 5:.1f} {y}l5 -5l5 5l-5 5z" fill="{colour}"/>'
    return f'<circle cx="{x:.1f}" cy="{y}" r="3.4" fill="{colour}"/>'


def plot_format(rows: list[Row], names: list[str], title: str) -> str:
    lines = [(row.name, {name: row.ratio(name) for name in row.times}) for row in rows]
    # A mean over some of the cases could not be compared with the others.
    complete = [name for name in names if all(name in row.times for row in rows)]
    means = {name: geometric_mean(row.ratio(name) for row in rows) for name in complete}
    lines.append(("geometric mean", means))
    every = [ratio for _, ratios in lines for ratio in ratios.values()]
    low = min(*every, 1) / 1.08
    high = min(2 ** math.ceil(math.log2(max(*every, 2))), MAX_RATIO)
    bottom = TOP + PITCH * len(lines)

    def place(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(min(ratio, high) / low) / math.log(high / low)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 40}" '
        f'viewBox="0 0 {WIDTH} {bottom + 40}" font-family="sans-serif" font-size="11" fill="#222">',
        f'<rect width="{WIDTH}" height="{bottom + 40}" fill="#fff"/>',
        text(12, 18, title, 'font-size="14" font-weight="bold"'),
    ]
    x = LEFT + 5
    for name in names:
        parts += [mark(x, 46, name), text(x + 9, 46, style(name)[0])]
        x += 36 + 6 * len(style(name)[0])
    for y in range(TOP, bottom, 2 * PITCH):
        parts.append(f'<rect x="8" y="{y}" width="{WIDTH - 16}" height="{PITCH}" fill="#f3f4f6"/>')
    for tick in (0.25, 0.5, 1, 1.5, 2, 3, 4, 8, 16, 32):
        if low <= tick <= high:
            colour = "#222" if tick == 1 else "#d0d3d8"
            parts.append(f'<path d="M{place(tick):.1f} {TOP}V{bottom}" stroke="{colour}"/>')
            parts.append(text(place(tick), bottom + 10, f"{tick:g}×", 'text-anchor="middle"'))
    for i, (label, ratios) in enumerate(lines):
        y = TOP + PITCH * i + PITCH // 2
        weight = ' font-weight="bold"' if ratios is means else ""
        parts.append(text(LEFT - 8, y, label, f'text-anchor="end"{weight}'))
        for name in reversed(names):  # axfold's mark lies on top
            if name in ratios:
                parts.append(mark(place(ratios[name]), y, name, ratios[name] > high))
    caption = "Time over the memory floor; less is better"
    caption += f". Arrows lie beyond {high}×" if max(every) > high else ""
    parts.append(text((LEFT + RIGHT) / 2, bottom + 28, caption, 'text-anchor="middle"'))
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", help="the output of axfold-bench")
    parser.add_argument("peers", nargs="*", help="outputs of peers.py; later times replace earlier")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="also write the plot")
    parser.add_argument("--title", default="Reductions of resident tensors", help="of the plot")
    options = parser.parse_args()

    peers = peer_times_read(*options.peers)

    def row_parse(name: str, time: str, floor: str) -> Row:
        row = Row(name, float(floor), {OWN: float(time), **peers.get(name, {})})
        if min(row.floor, *row.times.values()) <= 0:
            raise ValueError("the case is too small: a time or its floor is 0")
        return row

    rows = rows_read(options.bench, 3, row_parse)
    if not rows:
        sys.exit(f"{options.bench}: there are no times")
    present = {name for row in rows for name in row.times}
    names = [name for name in STYLES if name in present] + sorted(present - STYLES.keys())
    print(table_format(rows, names))
    if options.svg:
        options.svg.write_text(plot_format(rows, names, options.title), encoding="utf-8")


if __name__ == "__main__":
    main()
