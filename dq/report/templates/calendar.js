// A square for each date of a year. They are plain links, so scrolling and tapping are the browser's.

function calendarOf({ year, expected }, dates, linkTo) {
  const grid = element("div", "year");
  const put = (part, row, column) => {
    part.style.gridArea = `${row} / ${column}`;
    grid.append(part);
  };
  put(element("b", "", year), 1, 1);
  ["Mon", "", "Wed", "", "Fri", "", "Sun"].forEach((name, row) => put(element("b", "", name), row + 2, 1));
  const first = new Date(`${String(year).padStart(4, "0")}-01-01`);
  [...expected].forEach((isExpected, offset) => {
    const when = new Date(+first + offset * 86_400_000);
    const date = when.toISOString().slice(0, 10);
    const place = offset + ((first.getUTCDay() + 6) % 7);
    const week = Math.floor(place / 7) + 2;
    if (when.getUTCDate() === 1) {
      put(element("span", "month", when.toLocaleString("en", { month: "short", timeZone: "UTC" })), 1, week);
    }
    put(squareOf(date, dates[date], isExpected === "1", linkTo), (place % 7) + 2, week);
  });
  const calendar = element("div", "calendar");
  calendar.append(grid);
  return calendar;
}

function squareOf(date, day, isExpected, linkTo) {
  if (!day) {
    const blank = element("i", isExpected ? "square unseen" : "square");
    return Object.assign(blank, { title: `${date} ${isExpected ? "no attempt" : "not expected"}` });
  }
  const [state, facts] = day.square ?? [day.state, day.facts];
  const [colour, mark] = LOOKS[state];
  const square = element("a", "square", mark);
  square.style.background = colour;
  square.ariaLabel = `${date} ${state}`;
  return Object.assign(square, { href: linkTo(date), tabIndex: -1, title: `${square.ariaLabel}\n${facts}` });
}

function drawCalendars(place, { years, dates }, linkTo) {
  place.append(...years.map((year) => calendarOf(year, dates, linkTo)));
  for (const calendar of place.children) {
    const last = [...calendar.querySelectorAll("a")].at(-1);
    last.tabIndex = 0;
    // Where a year is wider than the screen, start at its newest date.
    const newest = last.getBoundingClientRect();
    calendar.scrollLeft = newest.right + 2 * newest.width - calendar.getBoundingClientRect().right;
  }
}

// A year or a row of squares is one stop of the Tab key, and the arrow keys move within it.
function moveAmongSquares(event) {
  const from = event.target;
  if (!from.matches("a.square, .parts a") || event.altKey || event.metaKey) return;
  const across = from.closest(".year") ? 7 : 1;
  const offset = { ArrowLeft: -across, ArrowRight: across, ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!offset) return;
  event.preventDefault();
  const squares = [...from.parentNode.querySelectorAll(":scope > :is(.square, a)")];
  const place = squares.indexOf(from) + offset;
  const isLink = (square) => square.matches("a");
  const to = offset > 0 ? squares.slice(place).find(isLink) : squares.slice(0, Math.max(place + 1, 0)).findLast(isLink);
  to?.focus();
}
