import { button, fill, h } from "../core/dom.js";
import { count } from "../core/format.js";

/** A cell of figures, which line up on the right. */
export const figureCell = (...content) => h("td.figure", {}, content);

const asCell = (content) =>
  content instanceof HTMLTableCellElement ? content : h("td", {}, content);

/** A table that scrolls sideways when it must, and shows its `items` a `page` at a time. */
export function table(label, headings, items, cellsOf, page = 20) {
  const body = h("tbody");
  const more = h("div.more");
  function grow() {
    const start = body.rows.length;
    body.append(
      ...items
        .slice(start, start + page)
        .map((item, offset) => h("tr", {}, cellsOf(item, start + offset).map(asCell))),
    );
    const left = items.length - body.rows.length;
    if (left) fill(next, `Show more (${count(left)} left)`);
    else more.remove();
    if (start && !left) element.firstChild.focus({ preventScroll: true });
  }
  const next = button("", grow, "link");
  const head = headings.map((heading) => h("th", { scope: "col" }, heading));
  const element = h(
    "div",
    {},
    scroller(label, h("table", { ariaLabel: label }, h("thead", {}, h("tr", {}, head)), body)),
    fill(more, next),
  );
  grow();
  head.forEach((heading, column) =>
    heading.classList.toggle("figure", Boolean(body.rows[0]?.cells[column].matches(".figure"))),
  );
  return element;
}

const scroller = (label, content) =>
  h("div.scroller", { tabIndex: 0, role: "group", ariaLabel: label }, content);

/** A table with a row for each true class and a column for each decided class. */
export function classMatrix(label, headings, cellAt) {
  const heading = (scope) => (content) => h("th", { scope }, content.cloneNode(true));
  return scroller(
    label,
    h(
      "table.matrix",
      { ariaLabel: label },
      h(
        "thead",
        {},
        h("tr", {}, h("td.corner", {}, "decided →\ntrue ↓"), headings.map(heading("col"))),
      ),
      h(
        "tbody",
        {},
        headings.map((content, row) =>
          h(
            "tr",
            {},
            heading("row")(content),
            headings.map((_, column) => cellAt(row, column)),
          ),
        ),
      ),
    ),
  );
}

/** A bar for a share from 0 to 1. */
export const bar = (share) =>
  h("span.bar", { ariaHidden: "true" }, h("span", { style: { width: `${share * 100}%` } }));
