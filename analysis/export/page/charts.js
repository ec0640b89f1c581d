const pageStyle = getComputedStyle(document.body);
const colour = (name) => pageStyle.getPropertyValue(`--${name}`).trim();
const strategyColours = colour("strategies").split(" ");
const dashes = [[], [8, 4], [2, 3], [10, 3, 2, 3]];
const pointStyles = ["circle", "rect", "triangle", "rectRot"];
const shortened = (text) => (text.length > 24 ? `${text.slice(0, 23)}…` : text);

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.devicePixelRatio = Math.max(2, window.devicePixelRatio); // sharp on paper
Chart.defaults.color = colour("muted");
Chart.defaults.borderColor = colour("idle");
Chart.defaults.font.family = pageStyle.fontFamily;

function scaleOf(axis) {
  const scale = {
    type: axis.log ? "logarithmic" : "linear",
    min: axis.min,
    max: axis.max,
    title: { display: true, text: axis.title },
    ticks: { maxTicksLimit: 9, maxRotation: 0, autoSkipPadding: 10 },
  };
  if (axis.ticks.length > 0) {
    const labels = new Map(axis.ticks.map((tick) => [tick.at, shortened(tick.label)]));
    scale.afterBuildTicks = (built) => (built.ticks = axis.ticks.map((tick) => ({ value: tick.at })));
    scale.ticks = { callback: (value) => labels.get(value), maxRotation: 0, autoSkipPadding: 10 };
  }
  return scale;
}

function addCanvas(parent, description) {
  const canvas = element(element(parent, "div", "plot"), "canvas");
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", description);
  return canvas;
}

function drawBars(parent, chart) {
  addLegend(parent, chart.series);
  const canvas = addCanvas(parent, chart.axis.title);
  canvas.parentNode.style.height = `${56 + 34 * chart.labels.length}px`;
  const datasets = chart.series.map((series) => ({
    label: series.name,
    data: series.values,
    texts: series.texts,
    backgroundColor: colour(series.paint),
    barPercentage: 0.9,
  }));
  const names = { stacked: true, grid: { display: false }, ticks: { color: colour("ink"), font: { size: 13 } } };
  const label = (item) => `${item.dataset.label}: ${item.dataset.texts[item.dataIndex]}`;
  new Chart(canvas, {
    type: "bar",
    data: { labels: chart.labels.map(shortened), datasets },
    options: {
      indexAxis: "y",
      scales: { x: { ...scaleOf(chart.axis), stacked: true }, y: names },
      plugins: { legend: { display: false }, tooltip: { callbacks: { label } } },
    },
  });
}

function lineOf(curve, shape) {
  const own = strategyColours[curve.strategy % strategyColours.length];
  return {
    label: shortened(curve.name),
    data: curve.dots,
    borderColor: own,
    borderWidth: 2,
    borderDash: dashes[curve.strategy % dashes.length],
    stepped: shape === "steps",
    pointStyle: pointStyles[curve.strategy % pointStyles.length],
    pointRadius: shape === "points" ? 4 : 0,
    backgroundColor: own,
    pointBackgroundColor: curve.dots.map((dot) => (dot.badge === "partial" ? "#fff" : own)),
    clip: 8,
  };
}

/** The two edges of a curve's confidence band, with the space between them filled. */
function bandOf(curve, line) {
  return [0, 1].map((edge) => ({
    data: curve.dots.map((dot) => ({ x: dot.x, y: dot.band?.[edge] ?? dot.y })),
    isBand: true,
    borderWidth: 0,
    pointRadius: 0,
    pointHitRadius: 0,
    pointHoverRadius: 0,
    backgroundColor: `${line.borderColor}2b`,
    fill: edge === 1 && "-1",
  }));
}

/** Draws the guides, and a ring around the best point. */
function annotate({ ctx, chartArea: area, scales: { x, y } }, chart) {
  const write = (text, left, top) => {
    const start = Math.max(area.left + 2, Math.min(left, area.right - ctx.measureText(text).width - 2));
    ctx.save();
    Object.assign(ctx, { strokeStyle: "#fff", lineWidth: 4, lineJoin: "round" }).setLineDash([]);
    ctx.strokeText(text, start, top);
    ctx.restore();
    ctx.fillText(text, start, top);
  };
  ctx.save();
  Object.assign(ctx, { font: `600 12px ${pageStyle.fontFamily}`, fillStyle: colour("ink"), strokeStyle: colour("ink") });
  ctx.setLineDash([3, 3]);
  chart.guides.forEach((guide, order) => {
    const at = (guide.level ? y : x).getPixelForValue(guide.at);
    ctx.stroke(new Path2D(guide.level ? `M${area.left} ${at}H${area.right}` : `M${at} ${area.top}V${area.bottom}`));
    if (guide.level) write(guide.label, area.right, at - 5);
    else write(guide.label, at + 5, area.bottom - 8 - 15 * (order % 4));
  });
  ctx.setLineDash([]);
  ctx.lineWidth = 1.5;
  for (const dot of chart.curves.flatMap((curve) => curve.dots).filter((each) => each.badge === "best")) {
    const [left, top] = [x.getPixelForValue(dot.x), y.getPixelForValue(dot.y)];
    ctx.beginPath();
    ctx.arc(left, top, 9, 0, 2 * Math.PI);
    ctx.stroke();
    write("best", left - 12, top + (top < area.top + 30 ? 24 : -14));
  }
  ctx.restore();
}

function drawCurves(parent, chart) {
  const lines = chart.curves.map((curve) => lineOf(curve, chart.shape));
  const bands = chart.shape === "points" ? chart.curves.flatMap((curve, at) => bandOf(curve, lines[at])) : [];
  const sample = { usePointStyle: chart.shape === "points", boxHeight: chart.shape === "points" ? 7 : 0 };
  // A lag is drawn above a timeline, and shares its time axis.
  const afterFit = (scale) => {
    const names = document.querySelector(".row-names");
    if (chart.shape === "line" && names) scale.width = Math.max(scale.width, names.offsetWidth);
  };
  const generateLabels = (drawn) =>
    Chart.defaults.plugins.legend.labels
      .generateLabels(drawn)
      .filter((item) => item.datasetIndex < lines.length)
      .map((item) => ({ ...item, fillStyle: item.strokeStyle }));
  new Chart(addCanvas(parent, `${chart.y.title} by ${chart.x.title}`), {
    type: "line",
    data: { datasets: [...lines, ...bands] },
    plugins: [{ afterDatasetsDraw: (drawn) => annotate(drawn, chart) }],
    options: {
      layout: { padding: { right: 10 } },
      interaction: { mode: "nearest", intersect: false },
      scales: { x: scaleOf(chart.x), y: { ...scaleOf(chart.y), afterFit } },
      plugins: {
        legend: {
          align: "start",
          onClick: null,
          labels: { ...sample, color: colour("ink"), generateLabels },
        },
        tooltip: {
          filter: (item) => item.raw.text,
          callbacks: { title: () => "", label: (item) => `${item.dataset.label}: ${item.raw.text}` },
        },
      },
    },
  });
}

const painters = { bars: drawBars, curves: drawCurves, timeline: drawTimeline };
const charts = [...document.querySelectorAll("figure.chart > script")].map((data) => [data, JSON.parse(data.textContent)]);
charts.sort(([, a], [, b]) => (b.kind === "timeline") - (a.kind === "timeline"));
for (const [data, chart] of charts) {
  painters[chart.kind](data.parentNode.insertBefore(document.createElement("div"), data), chart);
}
