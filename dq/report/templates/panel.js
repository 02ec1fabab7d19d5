// The panel of one date. Users' text only ever enters the page through textContent.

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

// The arrows lead to the nearest dates, from a date that the report lacks too.
function showDay(panel, { dates, texts }, date, visit) {
  const known = Object.keys(dates);
  const picker = panel.querySelector("select");
  if (!picker.length) picker.append(...known.map((each) => new Option(each)));
  picker.value = date;
  picker.onchange = () => visit(picker.value);
  const neighbours = [known.findLast((each) => each < date), known.find((each) => each > date)];
  panel.querySelectorAll("button").forEach((button, index) => {
    button.ariaDisabled = String(!neighbours[index]); // A disabled one would lose the focus.
    button.onclick = () => neighbours[index] && visit(neighbours[index]);
  });

  const day = Object.hasOwn(dates, date) ? dates[date] : null;
  const { facts = "", causes = [], notes = [], steps = [], rules = [], attempts = [] } = day ?? {
    causes: [`When this report was written, nothing was recorded for ${date}. Its dates run from ${known[0]} to ${known.at(-1)}.`],
  };
  panel.querySelector("h2").replaceChildren(...(day ? [`Rules of ${date} `, badge(day.state)] : [`No attempt for ${date}`]));
  panel.querySelector(".facts").textContent = facts;
  panel.querySelector(".remarks").replaceChildren(
    ...causes.map((cause) => element("p", "cause", cause)),
    ...notes.map((note) => element("p", "", note)),
  );
  panel.querySelector(".steps").replaceChildren(...steps.map(stepOf));
  fill(panel.querySelector(".rules"), rules.map((rule) => ruleRow(rule, texts)));
  fill(panel.querySelector(".attempts"), attempts.map(attemptRow));
}
