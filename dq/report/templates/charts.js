// Trends, drawn by Plotly. A click opens a point's partition, a drag zooms, and a double click undoes the zoom.

const DOUBLE_CLICK_MS = 400;
const REACH_PX = 14;
const CONFIG = {
  displayModeBar: false,
  responsive: true,
  showTips: false,
  doubleClick: "reset",
  doubleClickDelay: DOUBLE_CLICK_MS,
};

// Plotly's own choice is the nearest date, which is seldom the dot's when a date is under a pixel wide.
function dateClicked(place, { event, points: [{ data, pointIndex, xaxis, yaxis }] }) {
  const area = place.querySelector(".nsewdrag").getBoundingClientRect();
  let [date, reach] = [data.x[pointIndex], REACH_PX];
  for (const { x, y } of place.data.filter((trace) => trace.meta === "dots")) {
    x.forEach((dot, index) => {
      const across = area.left + xaxis.d2p(dot) - event.clientX;
      const distance = Math.hypot(across, area.top + yaxis.d2p(y[index]) - event.clientY);
      if (distance < reach) [date, reach] = [dot, distance];
    });
  }
  return date;
}

function leaveTouchesToTheBrowser(event) {
  event.stopPropagation(); // Plotly would zoom, and the page could not be scrolled past a chart.
}

function draw(place, figure, visit) {
  const { data, layout } = structuredClone(figure); // Plotly writes each zoom into the layout.
  Plotly.newPlot(place, data, layout, CONFIG);
  place.addEventListener("touchstart", leaveTouchesToTheBrowser, { capture: true, passive: true });
  // Opening a date scrolls away, so wait until the click is known not to be the first of two.
  let pending, isSecond;
  place.onpointerdown = () => {
    clearTimeout(pending);
    isSecond = false;
  };
  place.on("plotly_doubleclick", () => (isSecond = true));
  place.on("plotly_click", (click) => {
    const date = dateClicked(place, click);
    pending = setTimeout(() => isSecond || visit(date), DOUBLE_CLICK_MS);
  });
}

function drawCharts(section, { figures, metrics }, visit) {
  for (const place of section.querySelectorAll("[data-figure]")) {
    draw(place, figures[place.dataset.figure], visit);
  }
  const picker = section.querySelector("select.metric");
  if (picker) {
    picker.onchange = () => draw(section.querySelector(".metric-figure"), metrics[picker.selectedIndex], visit);
    picker.onchange();
  }
}
