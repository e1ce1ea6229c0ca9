// One state sets both the controls and the figures, so they cannot disagree. The browser's history keeps it.

const lastMoment = (walk) => report.walks.walks[walk].floor.length - 1;
const firstState = {
  search: "", sort: "rank", part: "total", observed: true, points: false, floor: atlas.first_floor,
  ap: atlas.aps.findIndex((ap) => ap.pictures[atlas.first_floor]?.rank === 0),
  erring: places.methods.findIndex((method) => method.name === report.recommended),
  erringFloor: [...places.worst.map((n) => places.floor[n]), ...places.floor, 0].find((floor) => floor >= 0),
  ...(report.walks && { walk: 0, walker: report.walks.methods.indexOf(`${report.recommended}, tracked`), moment: lastMoment(0) }),
};
// Each view, and the controls that it follows.
const VIEWS = [
  [listAps, ["search", "sort", "floor"]],
  [showMaps, ["ap", "floor", "part", "observed", "points"]],
  [showErrors, ["erring", "erringFloor"]],
  [showWalk, ["walk", "walker", "moment"]],
];
// A report that was written anew under the same name must not take up the old one's state.
const EDITION = byId("content").textContent.slice(-16);
let state = {}, player = null;

function go(changes) {
  const before = state;
  state = { ...state, ...changes };
  for (const [view, keys] of VIEWS) if (keys.some((key) => state[key] !== before[key])) view(state);
  if (report.walks) byId("moment").max = lastMoment(state.walk);
  for (const [key, value] of Object.entries(state)) {
    const control = byId(key), property = control.type === "checkbox" ? "checked" : "value";
    if (String(control[property]) !== String(value)) control[property] = value;
  }
}

const remember = () => history.replaceState({ edition: EDITION, state }, "");
const recall = () => go(history.state?.edition === EDITION ? history.state.state : { ...firstState, ...state });

function picked(key) {
  const control = byId(key), kind = typeof firstState[key];
  const changes = { [key]: kind === "boolean" ? control.checked : kind === "number" ? Number(control.value) : control.value };
  if (key === "walk") changes.moment = lastMoment(changes.walk);
  if (key === "walk" || key === "moment") pause();
  if (key === "search" || key === "sort") {
    const listed = listedAps({ ...state, ...changes });
    if (listed.length && (key === "sort" || !listed.includes(state.ap))) changes.ap = listed[0];
  }
  go(changes);
}

function pause() {
  clearInterval(player);
  player = null;
  byId("play").textContent = "Play";
}

// A walk takes about twenty seconds to play, however long it was.
function playOrPause() {
  if (player) return pause(), remember();
  const last = lastMoment(state.walk), stride = Math.ceil(last / 150);
  if (state.moment === last) go({ moment: 0 });
  byId("play").textContent = "Pause";
  player = setInterval(() => {
    go({ moment: Math.min(state.moment + stride, last) });
    if (state.moment === last) playOrPause();
  }, Math.min(500, (20000 * stride) / last));
}

const offer = (id, names) => byId(id).append(...names.flatMap((name, n) => (name === null ? [] : [new Option(name, n)])));
offer("floor", atlas.floors.map((floor) => floor.name));
offer("erring", places.methods.map((method) => method.name));
offer("erringFloor", atlas.floors.map((floor, n) => (places.floor.includes(n) ? floor.name : null)));
for (const [id, chart] of Object.entries(report.charts)) {
  // A narrow chart's legend takes two lines.
  show(id, (width) => ({ ...chart, layout: { ...chart.layout, margin: { t: chart.layout.showlegend === false ? 34 : width < 460 ? 72 : 56 } } }));
}
if (report.walks) {
  offer("walk", report.walks.walks.map((walk) => `${walk.name} (${walk.floor.length} scans)`));
  offer("walker", report.walks.methods);
}
recall();
remember();

for (const key of Object.keys(firstState)) {
  byId(key).addEventListener("input", () => picked(key));
  byId(key).addEventListener("change", remember);
}
byId("search").addEventListener("input", remember);
if (report.walks) {
  byId("play").addEventListener("click", playOrPause);
  plotOf("timeline").on("plotly_click", ({ points }) => (pause(), go({ moment: points[0].pointIndex }), remember()));
}
for (const form of document.forms) form.addEventListener("submit", (event) => event.preventDefault());
for (const link of document.querySelectorAll("a[data-ap]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    history.pushState(null, "");
    go({ ap: Number(link.dataset.ap), floor: Number(link.dataset.floor), search: "" });
    remember();
    byId("maps").scrollIntoView();
  });
}
for (const button of document.querySelectorAll(".save")) {
  const plot = button.previousElementSibling, filename = button.parentElement.id.replace("figure-", "");
  button.addEventListener("click", () => Plotly.downloadImage(plot, { format: "svg", filename, width: plot.layout.width, height: plot.layout.height }));
}
for (const event of ["popstate", "pageshow"]) addEventListener(event, () => (recall(), remember()));
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => (document.body.classList.toggle("printing", event === "beforeprint"), fitToPage()));
}
new ResizeObserver(() => requestAnimationFrame(fitToPage)).observe(document.body);
