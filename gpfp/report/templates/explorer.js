// The list of APs, and the picked one's maps.

const { atlas } = report;
const LEAST_SPREAD = 0.3; // rounding to whole dB alone gives this much
const PARTS = { total: "spread of a new reading", noise: "spread of the noise", survey: "uncertainty of the map" };
const levene = new Map(report.levene.map((row) => [`${row.number} ${row.on}`, row]));
const leveneOf = (ap, floor) => levene.get(`${ap} ${floor}`);
let shownMaps = null, zoom = null;

function leveneText(ap, floor) {
  if (!atlas.aps[ap].floors.includes(floor)) return "not heard on this floor";
  const row = leveneOf(ap, floor);
  if (!row) return "too few readings for Levene's test";
  const p = row.p_adjusted < 1e-4 ? "< 0.0001" : `= ${row.p_adjusted.toPrecision(2)}`;
  return `${row.heteroscedastic ? "flagged" : "not flagged"}, p ${p}, spread ratio ${row.spread_ratio.toFixed(1)}`;
}

// The APs that match the search, in the order asked for; those that this floor did not hear come last.
function listedAps({ search, sort, floor }) {
  const key = {
    rank: (n) => atlas.aps[n].pictures[floor]?.rank ?? Number.MAX_VALUE,
    name: (n) => n,
    p: (n) => leveneOf(n, floor)?.p_value ?? 2,
    ratio: (n) => -(leveneOf(n, floor)?.spread_ratio ?? 0),
  }[sort];
  const unheard = (n) => !atlas.aps[n].floors.includes(floor);
  const found = [...atlas.aps.keys()].filter((n) => atlas.aps[n].name.toLowerCase().includes(search.trim().toLowerCase()));
  return found.sort((a, b) => unheard(a) - unheard(b) || key(a) - key(b));
}

function listAps(state) {
  const options = listedAps(state).map((n) => {
    const option = new Option(`${atlas.aps[n].name}: ${leveneText(n, state.floor)}`, n);
    option.classList.toggle("unheard", !atlas.aps[n].floors.includes(state.floor));
    return option;
  });
  byId("ap").replaceChildren(...(options.length ? options : [Object.assign(new Option("No AP matches"), { disabled: true })]));
}

// Each model's mean and spreads as rows of pixels, with null where there is no cell. See `_pictures` in atlas.py.
async function decoded(picture) {
  const changes = new Uint8Array(await unpacked(picture.codes).arrayBuffer());
  const { shape: [rows, columns], gaps } = atlas.grids[picture.grid];
  let code = 0, read = 0;
  const layers = picture.limits.map(([low, high]) => gaps.map(() => low + ((code = (code + changes[read++]) & 255) / 255) * (high - low)));
  const image = (value) => {
    const pixels = Array.from({ length: rows }, () => Array(columns).fill(null));
    let flat = 0;
    gaps.forEach((gap, n) => (pixels[Math.floor((flat += gap) / columns)][flat % columns] = value(n)));
    return pixels;
  };
  return atlas.models.map((_, model) => {
    const [mean, noise, survey] = layers.slice(3 * model);
    return {
      mean: image((n) => mean[n]),
      noise: image((n) => Math.exp(noise[n] / 2)),
      survey: image((n) => Math.exp(survey[n] / 2)),
      total: image((n) => Math.sqrt(Math.exp(noise[n]) + Math.exp(survey[n]))),
    };
  });
}

// Spreads are coloured by their logarithm, so that one wide map does not darken the others.
function spreadTicks([low, high]) {
  const steps = high - low > 1.5 ? [1, 2, 5] : high - low > 0.6 ? [1, 1.5, 2, 3, 5, 7] : [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8];
  const values = [0.1, 1, 10, 100, 1000].flatMap((decade) => steps.map((step) => +(step * decade).toPrecision(2)));
  return { tickvals: values.map(Math.log10), ticktext: values.map(String) };
}

function mapRow({ state, picture, models }, quantity, width) {
  const floor = atlas.floors[state.floor], isMean = quantity === "mean", unit = isMean ? "dBm" : "dB";
  const { shape: [rows, columns], extent: [x0, x1, y0, y1] } = atlas.grids[picture.grid];
  const [dx, dy] = [(x1 - x0) / columns, (y1 - y0) / rows];
  const shade = (value) => (isMean || value === null ? value : Math.log10(Math.max(value, LEAST_SPREAD)));
  const common = { coloraxis: "coloraxis", hovertemplate: `%{customdata:.1f} ${unit}<extra></extra>` };
  const maps = models.map(({ [quantity]: values }, n) => ({
    type: "heatmap", x0: x0 + dx / 2, dx, y0: y0 + dy / 2, dy, z: values.map((row) => row.map(shade)), customdata: values,
    hoverongaps: false, ...common, ...axesOf(n),
  }));
  const [x, y, seen] = (state.observed && (isMean ? picture.means : picture.spreads)) || [[], [], []];
  const few = x.length < 150;
  const marker = { color: seen.map(shade), coloraxis: "coloraxis", size: few ? 9 : 5, line: { width: few ? 0.5 : 0, color: "#333" } };
  const observed = { x, y, customdata: seen, mode: "markers", marker, hovertemplate: common.hovertemplate, ...axesOf(models.length) };
  const dot = { size: 3, color: "white", line: { width: 0.5, color: "black" } };
  const dots = state.points ? models.map((_, n) => ({ ...surveyDots(floor, dot), ...axesOf(n) })) : [];
  const [low, high] = limitsOf([...maps.flatMap((map) => map.z.flat()), ...marker.color]);
  const limits = [low, Math.max(high, low + (isMean ? 1 : 0.3))];
  const where = atlas.floors.length > 1 ? `, ${floor.name}` : "";
  const text = `${isMean ? "mean" : PARTS[quantity]} (${unit})`;
  const bar = { text, colorscale: report.colours[isMean ? "mean" : "variance"], limits, ticks: isMean ? {} : spreadTicks(limits) };
  const titles = [...atlas.models, ...(state.observed ? [x.length ? "observed" : "too few readings"] : [])];
  const layout = floorPanels(floor, floor.extent, titles, width, { bar });
  layout.title = { text: plain(`${atlas.aps[state.ap].name}${where}: ${isMean ? "mean" : "spread"}`) };
  return { data: [...maps, ...dots, ...(state.observed ? [observed] : [])], layout };
}

// Every model's values at one place, and the nearest that were observed.
function readOut({ points: [{ x, y }] }) {
  const { state, picture, models } = shownMaps;
  const { shape: [rows, columns], extent: [x0, x1, y0, y1] } = atlas.grids[picture.grid];
  const row = Math.floor(((y - y0) / (y1 - y0)) * rows), column = Math.floor(((x - x0) / (x1 - x0)) * columns);
  const parts = [`x ${x.toFixed(1)}, y ${y.toFixed(1)}`];
  models.forEach((model, n) => {
    const [mean, spread] = [model.mean, model[state.part]].map((image) => image[row]?.[column]?.toFixed(1));
    if (mean) parts.push(`${atlas.models[n]}: ${mean} dBm ± ${spread} dB`);
  });
  const nearest = ([xs, ys, values], unit) => {
    const distances = xs.map((_, n) => Math.hypot(xs[n] - x, ys[n] - y)), least = Math.min(...distances);
    return `${values[distances.indexOf(least)].toFixed(1)} ${unit} (${least.toFixed(1)} m away)`;
  };
  const seen = [picture.means && nearest(picture.means, "dBm"), picture.spreads && nearest(picture.spreads, "dB")];
  parts.push(`observed: ${seen.filter(Boolean).join(" ± ")}`);
  byId("readout").replaceChildren(...parts.map((textContent) => Object.assign(document.createElement("span"), { textContent })));
}

// The two rows zoom as one, and keep their zoom from AP to AP on a floor.
let following = false;
async function followZoom(ids) {
  following = true;
  const ranges = { "xaxis.range": [...zoom.x], "yaxis.range": [...zoom.y] };
  await Promise.all(ids.map((id) => Plotly.relayout(plotOf(id), ranges)));
  following = false;
}

function listen(id, other) {
  const plot = plotOf(id);
  plot.on("plotly_hover", readOut);
  plot.on("plotly_click", readOut);
  plot.on("plotly_relayout", (change) => {
    if (following || !Object.keys(change).some((key) => key.includes("range"))) return;
    zoom = { floor: shownMaps.state.floor, x: plot.layout.xaxis.range, y: plot.layout.yaxis.range };
    followZoom([other]);
  });
}

let asked = 0;
async function showMaps(state) {
  const ticket = ++asked, ap = atlas.aps[state.ap], picture = ap.pictures[state.floor];
  const models = picture && (await decoded(picture));
  if (ticket !== asked) return;
  const where = atlas.floors.length > 1 ? ` on ${atlas.floors[state.floor].name}` : "";
  let more = ` It was heard on ${ap.floors.map((n) => atlas.floors[n].name).join("; ")}.`;
  if (picture) {
    const { shape, extent } = atlas.grids[picture.grid];
    more = ` Pixels of ${+((extent[1] - extent[0]) / shape[1]).toPrecision(3)} m.`;
  } else if (ap.floors.includes(state.floor)) {
    more = " Its picture was left out, to keep the page small.";
  }
  byId("caption").textContent = `${ap.name}${where}: ${leveneText(state.ap, state.floor)}.${more}`;
  byId("panels").hidden = !picture;
  if (!picture) return;
  const first = !shownMaps;
  shownMaps = { state, picture, models };
  byId("readout").textContent = "Point at a map, or tap it, to read every model's values there.";
  show("means", (width) => mapRow(shownMaps, "mean", width));
  show("spreads", (width) => mapRow(shownMaps, shownMaps.state.part, width));
  if (first) listen("means", "spreads"), listen("spreads", "means");
  if (zoom?.floor === state.floor) followZoom(["means", "spreads"]);
}
