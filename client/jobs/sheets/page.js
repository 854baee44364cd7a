"use strict";
// Names come from files, so they are only ever read and written as textContent.
const table = document.querySelector("table");
const headings = [...table.tHead.rows[0].cells];
const rows = [...table.tBodies[0].rows];
const columnOf = (name) => headings.findIndex((heading) => heading.textContent === name);
const textOf = (row, column) => row.cells[column]?.textContent ?? "";
const nameOf = (row) => textOf(row, columnOf("tensor"));

// A number's cell has all its digits in its title.
function numberOf(row, column) {
  const digits = row.cells[column].title;
  return digits ? Number(digits.replace("inf", "Infinity")) : null;
}

// ---- Sorting and filtering

const natural = new Intl.Collator("en", { numeric: true });

// Whichever the direction, NaN comes first and an empty cell last.
function numbersCompare(a, b, direction) {
  const place = (number) => (number === null ? 2 : Number.isNaN(number) ? 0 : 1);
  return place(a) - place(b) || direction * ((a > b) - (a < b));
}

function rowsSort(column) {
  const heading = headings[column];
  const numeric = heading.classList.contains("numeric");
  const before = heading.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : !numeric;
  const direction = ascending ? 1 : -1;
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const keyed = rows.map((row) => [(numeric ? numberOf : textOf)(row, column), row]);
  keyed.sort(([a], [b]) =>
    numeric ? numbersCompare(a, b, direction) : direction * natural.compare(a, b),
  );
  const body = document.createElement("tbody");
  table.tBodies[0].replaceChildren();
  keyed.forEach(([, row]) => body.append(row));
  table.tBodies[0].replaceWith(body);
}

headings.forEach((heading, column) =>
  heading.querySelector("button")?.addEventListener("click", () => rowsSort(column)),
);

const filter = document.querySelector("input");
filter.addEventListener("input", () => {
  rows.forEach((row) => (row.hidden = !nameOf(row).includes(filter.value)));
  chartDraw();
});

// ---- The chart

const COLOURS = ["#3b82c4", "#e07b1a", "#2f9e5b", "#dc3545", "#8e62c9", "#9a6a4f", "#d65fb0",
  "#7f8790", "#a5a51c", "#17a9bd", "#5a63d8", "#f0a3a3"];
const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [900, 260, 64, 890, 10, 236];
const chart = document.querySelector("#chart");
const choice = document.querySelector("select");

// A layer is the first whole part of a name that is a number. Tensors whose names differ only in
// it make up a series. Those with the largest values get the colours.
function seriesFind(column) {
  const found = new Map();
  for (const row of rows) {
    const parts = nameOf(row).match(/^(.*?[._/]|)(\d+)([._/].*|)$/);
    const value = numberOf(row, column);
    if (row.hidden || !parts || !Number.isFinite(value)) continue;
    const label = `${textOf(row, columnOf("source"))} ${parts[1]}*${parts[3]}`.trim();
    if (!found.has(label)) found.set(label, { label, points: [], peak: 0 });
    const series = found.get(label);
    series.points.push({ layer: Number(parts[2]), value, name: nameOf(row) });
    series.peak = Math.max(series.peak, Math.abs(value));
  }
  return [...found.values()].sort((a, b) => b.peak - a.peak).slice(0, COLOURS.length);
}

function shapeAdd(parent, tag, attributes, text = "") {
  const shape = parent.appendChild(document.createElementNS(chart.namespaceURI, tag));
  Object.entries(attributes).forEach(([name, value]) => shape.setAttribute(name, value));
  shape.textContent = text;
  return shape;
}

// Round numbers that cover the values, and the place of a value between `start` and `end`.
function axisMake(values, start, end, { leastStep = 0, logarithmic = false }) {
  const scale = logarithmic ? Math.log10 : (value) => value;
  const least = scale(values.reduce((a, b) => Math.min(a, b)));
  const most = scale(values.reduce((a, b) => Math.max(a, b)));
  const rough = (most - least || Math.abs(most) || 1) / 6;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(leastStep, decade * [1, 2, 5, 10].find((n) => n * decade >= rough));
  const low = Math.floor(least / step);
  const count = Math.min(Math.max(Math.ceil(most / step) - low, 1), 10);
  const ticks = Array.from({ length: count + 1 }, (_, i) => (low + i) * step);
  return {
    ticks: logarithmic ? ticks.map((exponent) => 10 ** exponent) : ticks,
    place: (value) => start + ((scale(value) / step - low) / count) * (end - start),
  };
}

function axesDraw(points) {
  const values = points.map((point) => point.value);
  const least = values.reduce((a, b) => Math.min(a, b));
  const logarithmic = least > 0 && values.some((value) => value > 100 * least);
  const x = axisMake(points.map((point) => point.layer), LEFT, RIGHT, { leastStep: 1 });
  const y = axisMake(values, BOTTOM, TOP, { leastStep: logarithmic ? 1 : 0, logarithmic });
  for (const tick of x.ticks)
    shapeAdd(chart, "text", { x: x.place(tick), y: BOTTOM + 18, "text-anchor": "middle" }, tick);
  for (const tick of y.ticks) {
    const height = y.place(tick);
    const plain = tick === 0 || (Math.abs(tick) >= 1e-3 && Math.abs(tick) < 1e6);
    const rounded = Number(tick.toPrecision(6));
    shapeAdd(chart, "line", { x1: LEFT, x2: RIGHT, y1: height, y2: height });
    shapeAdd(chart, "text", { x: LEFT - 8, y: height + 4, "text-anchor": "end" },
      plain ? rounded : rounded.toExponential());
  }
  return (point) => [x.place(point.layer), y.place(point.value)];
}

function seriesDraw({ label, points }, colour, place) {
  const group = shapeAdd(chart, "g", { color: colour });
  points.sort((a, b) => a.layer - b.layer);
  shapeAdd(group, "polyline", { points: points.map(place).join(" ") });
  for (const point of points) {
    const [cx, cy] = place(point);
    const dot = shapeAdd(group, "circle", { cx, cy, r: 2.5 });
    shapeAdd(dot, "title", {}, `${point.name}: ${point.value}`);
  }
  const entry = document.querySelector("#legend").appendChild(document.createElement("li"));
  entry.style.color = colour;
  entry.appendChild(document.createElement("span")).textContent = label;
}

// Returns whether there was anything to draw.
function chartDraw() {
  const all = choice.value ? seriesFind(columnOf(choice.value)) : [];
  chart.replaceChildren();
  document.querySelector("#legend").replaceChildren();
  if (all.length === 0) return false;
  const place = axesDraw(all.flatMap((series) => series.points));
  all.forEach((series, i) => seriesDraw(series, COLOURS[i], place));
  return true;
}

for (const { textContent } of table.querySelectorAll("th.numeric"))
  choice.add(new Option(textContent, textContent, false, textContent === table.dataset.charted));
choice.addEventListener("change", chartDraw);
chart.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
document.querySelector("section").hidden = !chartDraw();
