// Draws the picked AP's maps from the atlas. Users' text only ever goes in as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const atlas = JSON.parse(byId("atlas").textContent);
const WIDTH = 280, TALLEST = 320, LEFT = 70, TOP = 22, BOTTOM = 36, RIGHT = 14;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function block(className, ...children) {
  const node = Object.assign(document.createElement("div"), { className });
  node.append(...children);
  return node;
}

// The picture is a column of panels, and `number` says which to show.
function panel(title, floor, picture, number) {
  const scale = Math.min(WIDTH / floor.size[0], TALLEST / floor.size[1]);
  const [width, height] = floor.size.map((metres) => metres * scale);
  const box = (x, y, w, h) => ({ x: x * scale, y: height - (y + h) * scale, width: w * scale, height: h * scale });
  const stretched = { preserveAspectRatio: "none" };
  const count = atlas.models.length * atlas.quantities.length;

  const map = shape("svg", { width, height });
  if (floor.plan) map.append(shape("image", { href: floor.plan.image, ...box(...floor.plan.box), ...stretched }));
  const column = shape("image", { href: picture.image, width: 1, height: count, ...stretched });
  map.append(shape("svg", { ...box(0, 0, ...picture.size), viewBox: `0 ${number} 1 1`, ...stretched }, column));
  if (byId("points").checked) {
    const d = floor.points.map(([x, y]) => `M${x * scale} ${height - y * scale}h0`).join("");
    const size = floor.points.length > 300 ? 1.5 : 3;
    for (const [stroke, share] of [["black", 1], ["white", 0.6]]) {
      map.append(shape("path", { d, stroke, "stroke-width": size * share, "stroke-linecap": "round" }));
    }
  }

  const text = (x, y, words, more) => shape("text", { x, y, "text-anchor": "middle", ...more }, words);
  const [xTicks, yTicks] = floor.ticks;
  const marks = [
    ...xTicks.map(([x]) => `M${x * scale} ${height}v3`),
    ...yTicks.map(([y]) => `M0 ${height - y * scale}h-3`),
  ];
  const yLabel = -16 - 7 * Math.max(0, ...yTicks.map(([, label]) => label.length));
  return shape(
    "svg",
    { viewBox: [-LEFT - (WIDTH - width) / 2, -TOP, WIDTH + LEFT + RIGHT, height + TOP + BOTTOM].join(" ") },
    map,
    shape("path", { d: `M0 0H${width}V${height}H0Z${marks.join("")}`, fill: "none", stroke: "#555" }),
    text(width / 2, -7, title, { "font-size": 13, "font-weight": 600 }),
    ...xTicks.map(([x, label]) => text(x * scale, height + 15, label)),
    ...yTicks.map(([y, label]) => text(-5, height - y * scale + 4, label, { "text-anchor": "end" })),
    text(width / 2, height + 30, "x (m)"),
    text(-height / 2, Math.max(yLabel, 11 - LEFT), "y (m)", { transform: "rotate(-90)" }),
  );
}

function colourScale(quantity, [low, high], open) {
  const bar = block("bar");
  bar.style.background = `linear-gradient(to right, ${quantity.shades.join(",")})`;
  return block("scale", `${quantity.label}: ${low.toFixed(1)}`, bar, high.toFixed(1) + (open ? " or more" : ""));
}

function draw() {
  const ap = atlas.aps[byId("ap").value];
  const picture = ap.pictures[byId("floor").value];
  const floor = atlas.floors[picture.floor];
  const p = ap.levene === null ? null : ap.levene < 1e-4 ? "< 0.0001" : `= ${ap.levene.toPrecision(2)}`;
  const levene = p ? `Levene's adjusted p ${p}` : "too few readings for Levene's test";
  byId("caption").textContent = `${ap.name}: ${levene}. Pixels of ${picture.pixel} m.`;
  byId("panels").replaceChildren(
    ...atlas.quantities.flatMap((quantity, row) => [
      block("row", ...atlas.models.map((model, at) => panel(model, floor, picture, row * atlas.models.length + at))),
      colourScale(quantity, picture.limits[row], row > 0),
    ]),
  );
}

function pickAp() {
  const pictures = atlas.aps[byId("ap").value].pictures;
  byId("floor").replaceChildren(...pictures.map((picture, at) => new Option(atlas.floors[picture.floor].name, at)));
  draw();
}

byId("ap").append(...atlas.aps.map((ap, at) => new Option(ap.name, at, false, at === atlas.first)));
byId("ap").addEventListener("change", pickAp);
byId("floor").addEventListener("change", draw);
byId("points").addEventListener("change", draw);
pickAp();
