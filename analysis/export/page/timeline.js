"use strict";

function element(parent, tag, className = "", text = "") {
  const child = parent.appendChild(document.createElement(tag));
  if (className) child.className = className;
  child.textContent = text;
  return child;
}

function shape(parent, tag, attributes) {
  const child = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  return child;
}

/** Each entry has a `name`, and a `paint` or a `sign`. */
function addLegend(parent, entries) {
  const legend = element(parent, "div", "legend");
  for (const { name, paint, sign } of entries) {
    const entry = element(legend, "span");
    const sample = element(entry, "i", sign ? `sign ${sign}` : "swatch");
    if (paint) sample.style.background = `var(--${paint})`;
    entry.append(name);
  }
}

function drawPanel(parent, chart, panel) {
  element(element(parent, "h4", "", panel.name), "span", "", panel.outcome);
  const frame = element(parent, "div", "panel");
  const names = element(frame, "div", "row-names");
  for (const row of chart.rows) {
    const [first, ...rest] = row.split(" ");
    element(element(names, "div", "", `${first} `), "span", "rest", rest.join(" "));
  }

  const rows = element(frame, "div", "rows");
  const height = chart.rows.length * chart.lines;
  const svg = shape(rows, "svg", { viewBox: `0 0 ${chart.columns} ${height}`, preserveAspectRatio: "none", role: "img" });
  shape(svg, "title", {}).textContent = `${panel.name} ${panel.outcome}`;
  const upright = (x, className) => shape(svg, "line", { x1: x, x2: x, y1: 0, y2: height, class: className });
  for (const tick of chart.axis.ticks) upright(tick.at, "tick");
  for (const [paint, strokes] of Object.entries(panel.strokes)) {
    const d = strokes.map(([line, from, to]) => `M${from} ${line}H${to}v1H${from}z`).join("");
    shape(svg, "path", { d, fill: `var(--${paint})` });
  }
  for (let y = chart.lines; y < height; y += chart.lines) shape(svg, "line", { x1: 0, x2: chart.columns, y1: y, y2: y });
  upright(panel.end, "end");

  for (const [sign, row, column, text] of panel.markers) {
    const marker = element(rows, "i", `sign ${sign}`);
    marker.title = text;
    marker.style.left = `${(100 * (column + 0.5)) / chart.columns}%`;
    marker.style.top = `${(100 * (row + 0.5)) / chart.rows.length}%`;
  }
}

function drawTimeline(parent, chart) {
  parent.className = "timeline";
  const shown = new Set(chart.panels.flatMap((panel) => panel.markers.map(([sign]) => sign)));
  const signs = ["fault", "noticed", "checkpoint"].filter((sign) => shown.has(sign));
  addLegend(parent, [...chart.legend, ...signs.map((sign) => ({ sign, name: sign }))]);
  for (const panel of chart.panels) drawPanel(parent, chart, panel);
  const ruler = element(parent, "div", "ruler");
  for (const tick of chart.axis.ticks) {
    element(ruler, "span", "", tick.label).style.left = `${(100 * tick.at) / chart.columns}%`;
  }
  element(parent, "div", "ruler-title", chart.axis.title);
}
