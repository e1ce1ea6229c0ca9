// What all figures share. Users' text goes into the page as text nodes, and into Plotly through `plain`.

const byId = (id) => document.getElementById(id);
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const limitsOf = (values) =>
  values.reduce(([low, high], v) => (v === null ? [low, high] : [Math.min(low, v), Math.max(high, v)]), [Infinity, -Infinity]);

function unpacked(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

const [library, report] = await Promise.all([
  unpacked(byId("library").textContent).text(),
  unpacked(byId("content").textContent).json(),
]);
document.head.append(Object.assign(document.createElement("script"), { textContent: library }));

const BLUE = "#0072b2", RED = "#d55e00", GREY = "#999999";
const AXIS = { automargin: true, zeroline: false, showline: true, mirror: true, ticks: "outside", ticklen: 3, linecolor: "#777", gridcolor: "#eee" };
const LOOK = {
  font: { family: "system-ui, sans-serif", size: 12, color: "#1c1c1c" },
  title: { font: { size: 14 }, x: 0, xanchor: "left", pad: { l: 4, t: 6 }, y: 1, yanchor: "top" },
  margin: { l: 50, r: 16, t: 56, b: 45 },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", bgcolor: "rgba(0, 0, 0, 0)" },
  xaxis: AXIS,
  yaxis: AXIS,
};
const CONFIG = { displaylogo: false, showTips: false, typesetMath: false, modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]] };
// On a touch screen a drag scrolls the page, until the reader picks zooming from the figure's own buttons.
const DRAG = matchMedia("(pointer: coarse)").matches ? false : "zoom";

const plotOf = (id) => byId(`figure-${id}`).firstElementChild;
const builders = new Map();

// `build(width)` gives the traces and the layout, now and whenever the width changes.
function show(id, build) {
  builders.set(id, build);
  const plot = plotOf(id), width = plot.parentElement.clientWidth;
  if (!width) return;
  const { data, layout } = build(width);
  Plotly.react(plot, data, { template: { layout: LOOK }, height: 340, dragmode: DRAG, ...layout, width }, CONFIG);
}

function fitToPage() {
  for (const [id, build] of builders) {
    if (plotOf(id).layout?.width !== plotOf(id).parentElement.clientWidth) show(id, build);
  }
}

// Panels of one floor in metres, which zoom together, over its plan. Returns the layout; panel n has axes `axesOf(n)`.
const axesOf = (n) => ({ xaxis: `x${n ? n + 1 : ""}`, yaxis: `y${n ? n + 1 : ""}` });

function floorPanels(floor, [x0, x1, y0, y1], titles, width, { top = 26, bar = null } = {}) {
  const shape = (y1 - y0) / (x1 - x0), GAP = 12, TITLE = 24, AXIS_ROOM = 42;
  const left = 32 + 7.5 * Math.max(...[y0, y1].map((y) => Math.round(y).toLocaleString("en").length));
  const room = width - left - 12, narrowest = shape < 0.4 ? 420 : shape < 0.8 ? 230 : 135;
  const rows = Math.ceil(titles.length / Math.max(1, Math.floor(room / narrowest)));
  const columns = Math.ceil(titles.length / rows);
  const across = (room - GAP * (columns - 1)) / columns;
  const high = Math.min(Math.max(across * shape, 70), titles.length > 1 ? 400 : 480);
  const inner = rows * (high + TITLE) - TITLE, bottom = AXIS_ROOM + (bar ? 62 : 0);
  const layout = {
    height: top + TITLE + inner + bottom,
    margin: { l: left, r: 12, t: top + TITLE, b: bottom, autoexpand: false },
    annotations: [],
    images: [],
    showlegend: false,
  };
  const axis = { showgrid: false, automargin: false, exponentformat: "none", hoverformat: ".1f" };
  titles.forEach((text, n) => {
    const column = n % columns, row = Math.floor(n / columns), { xaxis, yaxis } = axesOf(n);
    const start = (column * (across + GAP)) / room, end = 1 - (row * (high + TITLE)) / inner;
    const lowest = n + columns >= titles.length;
    layout[xaxis.replace("x", "xaxis")] = {
      ...axis, anchor: yaxis, domain: [start, Math.min(1, start + across / room)], range: [x0, x1], tickangle: 0,
      nticks: Math.max(3, Math.floor(across / (30 + 9 * x1.toFixed(0).length))),
      showticklabels: lowest, title: { text: lowest ? "x (m)" : "", standoff: 4 }, ...(n ? { matches: "x" } : {}),
    };
    layout[yaxis.replace("y", "yaxis")] = {
      ...axis, anchor: xaxis, domain: [Math.max(0, end - high / inner), end], range: [y0, y1],
      showticklabels: !column, title: { text: column ? "" : "y (m)", standoff: 4 }, ...(n ? { matches: "y" } : { scaleanchor: "x" }),
    };
    layout.annotations.push({
      text: `<b>${plain(text)}</b>`, xref: `${xaxis} domain`, yref: `${yaxis} domain`, x: 0.5, y: 1, yanchor: "bottom", showarrow: false,
    });
    if (floor?.plan) {
      const [x, below, right, y] = floor.plan.box;
      const place = { xref: xaxis, yref: yaxis, x, y, sizex: right - x, sizey: y - below };
      layout.images.push({ source: floor.plan.source, ...place, sizing: "stretch", layer: "below" });
    }
  });
  if (bar) {
    const { text, colorscale, limits: [cmin, cmax], ticks } = bar;
    const place = { orientation: "h", y: -AXIS_ROOM / inner, yanchor: "top", ypad: 2, lenmode: "pixels", len: Math.min(room, 460), thickness: 12 };
    const colorbar = { ...place, title: { text, side: "bottom" }, ticks: "outside", ticklen: 3, tickangle: 0, outlinewidth: 0, ...ticks };
    layout.coloraxis = { colorscale, cmin, cmax, colorbar };
  }
  return layout;
}

function around(xs, ys, margin) {
  const [x0, x1] = limitsOf(xs), [y0, y1] = limitsOf(ys), pad = margin + 0.03 * Math.max(x1 - x0, y1 - y0);
  return [x0 - pad, x1 + pad, y0 - pad, y1 + pad];
}

const surveyDots = (floor, marker = { size: 3, color: GREY }) => ({
  x: floor?.points[0] ?? [], y: floor?.points[1] ?? [], mode: "markers", marker, hoverinfo: "skip", showlegend: false,
});
