// The address names what is shown, as #dataset/partition, so that links and Back both work.

const sections = [...document.querySelectorAll("section")];
const nav = document.querySelector("nav");
const opened = new Map();

function go(address) {
  location.hash = address;
  route(); // An address that stays the same raises no event.
}

// A section is drawn when it is first shown. Returns what shows one of its dates, if it has any.
function openSection(section) {
  const script = section.querySelector("script");
  if (!script) return null;
  const data = JSON.parse(script.textContent);
  // An hour or a file is also known by its id, and to a chart by its place in time.
  const keys = new Map(Object.entries(data.parts).flatMap(([key, { id, x }]) => [[id, key], [x, key]]));
  const keyOf = (name) => keys.get(name) ?? name;
  const linkTo = (name) => `#${section.dataset.name}/${keyOf(name)}`;
  const panel = section.querySelector(".day");
  drawCalendars(section.querySelector(".calendars"), data, linkTo);
  drawCharts(section, data, (x) => go(linkTo(x)));
  const show = (name) => showPanel(panel, data, keyOf(name), step, linkTo);
  // The panel's own controls neither scroll nor move the focus, so that they can be used again.
  function step(name) {
    history.pushState(null, "", linkTo(name));
    show(name);
  }
  show(Object.keys(data.dates).at(-1));
  return (name) => {
    show(name);
    panel.querySelector("h2").focus({ preventScroll: true });
    panel.scrollIntoView();
  };
}

function address() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return location.hash.slice(1);
  }
}

function route() {
  const [name, ...rest] = address().split("/");
  const date = rest.join("/");
  const named = sections.find((section) => section.dataset.name === name);
  const shown = named ?? sections[0];
  const wasHidden = shown.hidden;
  for (const section of sections) section.hidden = section !== shown;
  if (nav) {
    nav.hidden = shown === sections[0];
    nav.querySelector("select").value = name;
  }
  if (!opened.has(shown)) opened.set(shown, openSection(shown));
  else if (wasHidden) shown.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.Plots.resize(plot));

  const showDate = opened.get(shown);
  const notice = document.querySelector(".notice");
  notice.textContent = "";
  if (name && !named) notice.textContent = `This report has no dataset named ${name}.`;
  else if (date && !showDate) notice.textContent = `This report has nothing on ${name} ${date}.`;
  notice.hidden = !notice.textContent;
  if (date && notice.hidden) showDate(date);
  else if (wasHidden || !notice.hidden) {
    if (!nav?.contains(document.activeElement) || nav.hidden) shown.querySelector("h1").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

// Ages are worked out here, since a file may be read long after it was written.
for (const time of document.querySelectorAll("time")) {
  const minutes = Math.max((Date.now() - new Date(time.dateTime)) / 60_000, 1);
  const [size, unit] = minutes < 120 ? [1, "minute"] : minutes < 2880 ? [60, "hour"] : [1440, "day"];
  time.title = time.textContent;
  time.textContent = new Intl.RelativeTimeFormat("en").format(-Math.floor(minutes / size), unit);
}
addEventListener("keydown", moveAmongSquares);
nav?.addEventListener("change", ({ target }) => go(target.value));
addEventListener("click", ({ target }) => target.closest?.("a")?.hash === location.hash && route());
addEventListener("hashchange", route);
route();
