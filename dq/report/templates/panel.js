// The panel of one date, hour or file. Users' text only ever enters the page through textContent.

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
    element("td", "number", failed ? failed.toLocaleString("en") : ""),
  ];
  cells[0].append(badge(texts[verdict]));
  cells[1].append(element("div", "", texts[message]));
  cells[2].dataset.label = "on failure";
  cells[3].dataset.label = "failing rows";
  const row = element("tr", "");
  row.append(...cells);
  return row;
}

function attemptRow([number, outcome, started, result]) {
  const cells = [element("td", "", number), element("td", ""), element("td", "muted since", started), element("td", "wide prose", result)];
  cells[1].append(badge(outcome));
  const row = element("tr", "");
  row.append(...cells);
  return row;
}

function fill(table, rows) {
  table.hidden = !rows.length;
  table.tBodies[0].replaceChildren(...rows);
}

function stepOf([advice, ...commands]) {
  const step = element("p", "", `${advice}:`);
  step.append(...commands.map((command) => element("code", "command", command)));
  return step;
}

// A date's hours or files. The one that is shown is their one stop of the Tab key.
function showParts(place, keys, parts, shown, linkTo) {
  const links = keys.map((key) => {
    const { id, unit, label, state } = parts[key];
    const [colour, mark] = LOOKS[state];
    const swatch = element("i", "square", mark);
    swatch.style.background = colour;
    const link = Object.assign(element("a", unit), { href: linkTo(key), title: `${id} ${state}`, tabIndex: -1 });
    link.append(swatch, element("span", "", label));
    link.ariaLabel = link.title;
    if (key === shown) link.ariaCurrent = "true";
    return link;
  });
  place.replaceChildren(...links);
  place.hidden = !links.length;
  const current = links[keys.indexOf(shown)] ?? links[0];
  if (!current) return;
  current.tabIndex = 0;
  place.scrollTop = current.offsetTop - place.clientHeight / 2;
}

// The arrows lead to the nearest dates, from a date that the report lacks too.
// From an hour or a file, they lead to the next one.
function showSteps(panel, { dates, parts }, key, part, visit) {
  const known = Object.keys(dates);
  const picker = panel.querySelector("select");
  if (!picker.length) picker.append(...known.map((each) => new Option(each)));
  picker.value = part ? key.slice(0, 10) : key;
  picker.onchange = () => visit(picker.value);
  const keys = Object.keys(parts);
  const neighbours = part
    ? [-1, 1].map((offset) => keys[keys.indexOf(key) + offset])
    : [known.findLast((each) => each < key), known.find((each) => each > key)];
  panel.querySelectorAll("button").forEach((button, index) => {
    button.ariaLabel = `${index ? "Next" : "Previous"} ${part?.unit ?? "date"}`;
    button.ariaDisabled = String(!neighbours[index]); // A disabled one would lose the focus.
    button.onclick = () => neighbours[index] && visit(neighbours[index]);
  });
}

function showPanel(panel, data, key, visit, linkTo) {
  const { dates, parts, texts } = data;
  const own = (table, name) => (Object.hasOwn(table, name) ? table[name] : null);
  const part = own(parts, key);
  const found = part ?? own(dates, key);
  showSteps(panel, data, key, part, visit);
  showParts(panel.querySelector(".parts"), own(dates, key.slice(0, 10))?.parts ?? [], parts, key, linkTo);

  const known = Object.keys(dates);
  const { facts = "", causes = [], notes = [], steps = [], rules = [], attempts = [] } = found ?? {
    causes: [`When this report was written, nothing was recorded for ${key}. Its dates run from ${known[0]} to ${known.at(-1)}.`],
  };
  const title = `${found?.rules ? "Rules of " : ""}${part?.id ?? key} `;
  panel.querySelector("h2").replaceChildren(...(found ? [title, badge(found.state)] : [`No attempt for ${key}`]));
  panel.querySelector(".facts").textContent = facts;
  panel.querySelector(".remarks").replaceChildren(
    ...causes.map((cause) => element("p", "cause", cause)),
    ...notes.map((note) => element("p", "", note)),
  );
  panel.querySelector(".steps").replaceChildren(...steps.map(stepOf));
  fill(panel.querySelector(".rules"), rules.map((rule) => ruleRow(rule, texts)));
  fill(panel.querySelector(".attempts"), attempts.map(attemptRow));
}
