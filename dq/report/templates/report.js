"use strict";
// The address names what is shown, as #dataset/date, so that links and Back both work.
// Users' text only ever enters the page through textContent.

const CONFIG = { displayModeBar: false, responsive: true, showTips: false };
const sections = [...document.querySelectorAll("section")];
const opened = new Map();

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function badge(word) {
  const made = element("span", "badge", word);
  made.dataset.word = word;
  return made;
}

function ruleRow([verdict, rule, message, onFail, failed], texts) {
  const cells = [
    element("td", ""),
    element("td", "rule", texts[rule]),
    element("td", "muted", texts[onFail]),
    element("td", "number", failed ? failed.toLocaleString("en") : "–"),
  ];
  cells[0].append(badge(texts[verdict]));
  cells[1].append(element("div", "", texts[message]));
  const row = element("tr", "");
  row.append(...cells);
  return row;
}

function showDay(panel, { dates, texts }, date) {
  const day = dates[date];
  const picker = panel.querySelector("select");
  picker.value = date;
  for (const button of panel.querySelectorAll("button")) {
    button.disabled = !picker.options[picker.selectedIndex + Number(button.dataset.step)];
  }
  panel.querySelector("h2").replaceChildren(`Rules of ${date} `, badge(day.outcome));
  panel.querySelector(".facts").textContent = day.facts;
  panel.querySelector(".remarks").replaceChildren(
    ...day.causes.map((cause) => element("p", "cause", cause)),
    ...day.notes.map((note) => element("p", "", note)),
  );
  panel.querySelector("table").hidden = !day.rules.length;
  panel.querySelector("tbody").replaceChildren(...day.rules.map((rule) => ruleRow(rule, texts)));
}

function setUpDays(panel, data, visit) {
  const picker = panel.querySelector("select");
  const dates = Object.keys(data.dates);
  picker.append(...dates.map((date) => new Option(date)));
  picker.onchange = () => visit(picker.value);
  for (const button of panel.querySelectorAll("button")) {
    button.onclick = () => visit(dates[picker.selectedIndex + Number(button.dataset.step)]);
  }
  showDay(panel, data, dates.at(-1));
}

function draw(place, figure, visit) {
  Plotly.newPlot(place, figure.data, figure.layout, CONFIG);
  place.on("plotly_click", ({ points: [point] }) => visit(point.customdata ?? point.x));
}

function open(section) {
  const data = JSON.parse(section.querySelector("script").textContent);
  if (!data) return null;
  const visit = (date) => {
    if (!data.dates?.[date]) return;
    location.hash = `${section.dataset.name}/${date}`;
    route(); // An address that stays the same raises no event.
  };
  for (const place of section.querySelectorAll("[data-figure]")) {
    draw(place, data.figures[place.dataset.figure], visit);
  }
  const metric = section.querySelector("select.metric");
  if (metric) {
    const place = section.querySelector(".metric-figure");
    metric.onchange = () => draw(place, data.metrics[metric.selectedIndex], visit);
    metric.onchange();
  }
  if (data.dates) setUpDays(section.querySelector(".day"), data, visit);
  return data;
}

function route() {
  const [name, date] = location.hash.slice(1).split("/");
  const named = (section) => encodeURI(section.dataset.name) === name;
  const shown = sections.find(named) ?? sections[0];
  if (!shown) return;
  for (const section of sections) section.hidden = section !== shown;
  document.querySelectorAll("nav a").forEach((link, index) => {
    link.ariaCurrent = String(sections[index] === shown);
  });
  if (!opened.has(shown)) opened.set(shown, open(shown));
  const data = opened.get(shown);
  if (data?.dates && Object.hasOwn(data.dates, date)) {
    const panel = shown.querySelector(".day");
    showDay(panel, data, date);
    panel.scrollIntoView({ block: "nearest" });
  }
}

addEventListener("hashchange", route);
route();
