// The mean error at each test place. All methods and floors share one colour scale.

const { places } = report;
const worstError = limitsOf(places.methods.flatMap((method) => method.errors))[1] || 1;

// Colours go by the root of the error, so that the worst place neither saturates nor darkens the rest.
function errorTicks() {
  const values = [0.1, 1, 10, 100, 1000].flatMap((decade) => [1, 2, 5].map((step) => step * decade));
  const shown = [0, ...values.filter((value) => value > worstError / 25)];
  return { tickvals: shown.map(Math.sqrt), ticktext: shown.map(String) };
}

function showErrors({ erring, erringFloor }) {
  const floor = atlas.floors[erringFloor], { name, errors } = places.methods[erring];
  const here = [...errors.keys()].filter((n) => places.floor[n] === erringFloor && errors[n] !== null);
  here.sort((a, b) => errors[a] - errors[b]);
  const at = (rows) => ({ x: rows.map((n) => places.x[n]), y: rows.map((n) => places.y[n]) });
  const dots = {
    ...at(here),
    mode: "markers",
    marker: { color: here.map((n) => Math.sqrt(errors[n])), coloraxis: "coloraxis", size: here.length > 300 ? 7 : 12 },
    customdata: here.map((n) => [errors[n], places.scans[n]]),
    hovertemplate: "%{customdata[0]:.1f} m over %{customdata[1]} scans<br>x %{x}, y %{y}<extra></extra>",
  };
  const worst = places.worst.filter((n) => places.floor[n] === erringFloor);
  const numbers = {
    ...at(worst), mode: "markers+text", marker: { size: 12, opacity: 0 }, text: worst.map((n) => `<b>${places.worst.indexOf(n) + 1}</b>`), textposition: "top right",
    textfont: { color: "#b23c00", size: 14 }, hoverinfo: "skip", cliponaxis: false,
  };
  const extent = around([...dots.x, ...floor.extent.slice(0, 2)], [...dots.y, ...floor.extent.slice(2)], 0);
  const bar = { text: "mean error (m)", colorscale: report.colours.mean, limits: [0, Math.sqrt(worstError)], ticks: errorTicks() };
  const title = atlas.floors.length > 1 ? `${name}, ${floor.name}` : name;
  show("places", (width) => ({
    data: [surveyDots(floor), dots, numbers],
    layout: floorPanels(floor, extent, [title], width, { top: 4, bar }),
  }));
}
