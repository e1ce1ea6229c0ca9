// One walk at one moment: the truth, a method's fixes so far, and its error over time.

function showWalk({ walk: number, walker, moment }) {
  const walk = report.walks.walks[number], [trueX, trueY] = walk.truth, [x, y, radius, wrongFloor] = walk.fixes[walker];
  const floor = atlas.floors[walk.floor[moment]], method = report.walks.methods[walker];
  const times = walk.seconds ?? x.map((_, n) => n + 1);
  const errors = x.map((_, n) => (x[n] === null ? null : Math.hypot(x[n] - trueX[n], y[n] - trueY[n])));
  const onFloor = (values, last) => values.map((value, n) => (walk.floor[n] === walk.floor[moment] && n <= last ? value : null));
  const path = (name, xs, ys, last, line) => ({ name, x: onFloor(xs, last), y: onFloor(ys, last), mode: "lines", line, hoverinfo: "skip" });
  const dot = (xs, ys, color, symbol) => ({
    x: [xs[moment]], y: [ys[moment]], mode: "markers", marker: { color, symbol, size: 11, line: { width: 1, color: "white" } },
    showlegend: false, hovertemplate: "x %{x}, y %{y}<extra></extra>",
  });
  const reach = x[moment] === null ? null : radius[moment];
  const disc = reach && {
    type: "circle", x0: x[moment] - reach, x1: x[moment] + reach, y0: y[moment] - reach, y1: y[moment] + reach,
    fillcolor: "rgba(86, 180, 233, 0.25)", line: { width: 0 },
  };
  const extent = around([...onFloor(trueX, Infinity), ...x], [...onFloor(trueY, Infinity), ...y], 2);
  const title = atlas.floors.length > 1 && floor ? `${walk.name}, ${floor.name}` : walk.name;
  show("walk", (width) => ({
    data: [
      surveyDots(floor, { size: 3, color: "#c4c4c4" }),
      { ...path("", trueX, trueY, Infinity, { color: GREY, width: 1, dash: "dot" }), showlegend: false },
      path("truth", trueX, trueY, moment, { color: "black", width: 1.5 }),
      path(plain(method), x, y, moment, { color: BLUE, width: 1.5 }),
      dot(trueX, trueY, "black", "x"),
      dot(x, y, BLUE, "circle"),
    ],
    layout: {
      ...floorPanels(floor, extent, [title], width),
      shapes: disc ? [disc] : [], showlegend: true, legend: { yref: "container", y: 1, yanchor: "top" }, uirevision: `${number} ${walk.floor[moment]}`,
    },
  }));
  show("timeline", () => ({
    data: [
      { name: "error", x: times, y: errors, mode: "lines", line: { color: BLUE, width: 1.5 } },
      { name: "radius90", x: times, y: radius, mode: "lines", line: { color: "#56b4e9", width: 1 } },
    ],
    layout: {
      height: 200, margin: { t: 28 }, hovermode: "x", uirevision: number,
      xaxis: { title: { text: walk.seconds ? "time (s)" : "scan" } },
      yaxis: { title: { text: "metres" }, rangemode: "tozero", hoverformat: ".1f" },
      shapes: [{ type: "line", x0: times[moment], x1: times[moment], yref: "paper", y0: 0, y1: 1, line: { color: RED, width: 1.5 } }],
    },
  }));
  const when = `Scan ${moment + 1} of ${x.length}${walk.seconds ? `, at ${times[moment]} s` : ""}`;
  const facts = x[moment] === null ? ["no fix"] : [`error ${errors[moment].toFixed(1)} m`];
  if (reach) facts.push(`${errors[moment] <= reach ? "inside" : "outside"} its radius90 of ${reach.toFixed(1)} m (the disc)`);
  if (x[moment] !== null && wrongFloor[moment]) facts.push("on the wrong floor");
  byId("now").textContent = `${when}: ${facts.join(", ")}.`;
}
