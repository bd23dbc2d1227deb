import { card, h, listed, note, typed } from "../core/dom.js";
import { count, figure, percent, plural } from "../core/format.js";
import { chart, MOST_SERIES } from "../parts/chart.js";
import { figureCell, table } from "../parts/table.js";

const DAY = 86_400_000; // milliseconds
const MOST_DATES = 5; // on an axis
const DRIFT_PSI = 0.1;

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const undecidedShare = ({ reasons }) => sum(Object.values(reasons));

/** An axis from the first of the `days` to the last: its `ticks`, and `at(day)` from 0 to 1. */
function calendar(days) {
  const first = Date.parse(days[0].day);
  const span = (Date.parse(days.at(-1).day) - first) / DAY;
  const place = (offset) => (offset + 0.5) / (span + 1);
  const step = Math.ceil((span + 1) / MOST_DATES);
  const style = { timeZone: "UTC", month: "short", [span > 365 ? "year" : "day"]: "numeric" };
  const ticks = Array.from({ length: Math.floor(span / step) + 1 }, (_, index) => ({
    at: place(index * step),
    text: new Date(first + index * step * DAY).toLocaleDateString(undefined, style),
  }));
  return { ticks, at: (day) => place((Date.parse(day) - first) / DAY) };
}

/**
 * Each of the `lines` has a `name`, and either a fixed `level` or a function that gives a day's
 * `value` or null. The y axis ends at `top`.
 */
function dayChart(days, yTitle, lines, { top = 1, text = percent } = {}) {
  const axis = calendar(days);
  const radius = days.length > 40 ? 1.5 : 3.5;
  const pointsOf = (value) =>
    days
      .filter((day) => value(day) !== null)
      .map((day) => ({
        x: axis.at(day.day),
        y: value(day) / top,
        radius,
        title: `${day.day}: ${text(value(day))}`,
      }));
  return chart({
    label: `${yTitle} by day, as in the table of each day`,
    xTitle: "Day (UTC)",
    yTitle,
    xTicks: axis.ticks,
    yText: (share) => text(share * top),
    series: lines.map(({ name, value, level }) => ({
      name,
      points: value ? pointsOf(value) : [0, 1].map((x) => ({ x, y: level / top, radius: 0 })),
    })),
  });
}

function labelsCard(monitor) {
  const common = Object.entries(monitor.labels).sort((a, b) => b[1] - a[1]);
  const lines = common.slice(0, MOST_SERIES - 1).map(([label]) => ({
    name: typed(label),
    value: ({ labels }) => (Object.hasOwn(labels, label) ? labels[label] : 0),
  }));
  const shown = lines.length;
  if (undecidedShare(monitor)) lines.push({ name: h("em", {}, "undecided"), value: undecidedShare });
  return card(
    "Labels",
    dayChart(monitor.days, "Share of decisions", lines),
    shown < common.length && note(`These are the ${shown} most common of ${common.length} labels.`),
  );
}

function accuracyCard({ days, performance }) {
  const line = { name: "Of that day's decisions that have outcomes", value: (day) => day.accuracy };
  return card(
    "Accuracy",
    performance ? dayChart(days, "Accuracy", [line]) : note("Add outcomes below to see it."),
  );
}

function driftCard({ days }) {
  if (days.every(({ max_psi }) => max_psi === null)) {
    return card("Drift", note("These decisions have no profile of a fit to be compared with."));
  }
  const highest = Math.max(2 * DRIFT_PSI, ...days.map(({ max_psi }) => max_psi));
  // The top is 4 times a round number, so that its quarters are round too.
  const unit = 4 * 10 ** Math.floor(Math.log10(highest / 4));
  const lines = [
    { name: "The feature furthest from the fit", value: (day) => day.max_psi },
    { name: `${DRIFT_PSI}: drifted, unless it is chance`, level: DRIFT_PSI },
  ];
  const scale = { top: Math.ceil(highest / unit) * unit, text: figure };
  return card("Drift", dayChart(days, "Stability index (PSI)", lines, scale));
}

function dayTable({ days }) {
  const share = ([label, part]) => [typed(label), ` ${percent(part)}`];
  const cells = (day) => [
    h("td.unbroken", {}, day.day),
    figureCell(count(day.rows)),
    h("span.prose", {}, listed(Object.entries(day.labels), share)),
    figureCell(percent(undecidedShare(day))),
    figureCell(count(day.outcomes)),
    figureCell(percent(day.accuracy)),
    figureCell(figure(day.max_psi)),
    listed(day.drifted, typed),
  ];
  const headings = ["Day", "Rows", "Labels", "Undecided", "Outcomes", "Accuracy", "PSI", "Drifted"];
  return h(
    "details.card",
    {},
    h("summary", {}, `Each day (${plural(days.length, "day")})`),
    table("Days", headings, days.toReversed(), cells),
  );
}

function featuresCard({ drift, version }) {
  const cells = ({ feature, psi, missing, outside, drifted }) => [
    [typed(feature), drifted && [" ", h("span.badge.alarm", {}, "drifted")]],
    figureCell(psi === null ? "–" : psi.toFixed(2)),
    figureCell(percent(missing)),
    figureCell(percent(outside)),
  ];
  const worstFirst = drift.toSorted((a, b) => b.drifted - a.drifted || b.psi - a.psi);
  return card(
    "Drift by feature",
    note(`The whole period, against the rows that version ${version} was fitted to.`),
    table("Drift by feature", ["Feature", "PSI", "Missing", "Outside"], worstFirst, cells, 10),
  );
}

/** Labels, accuracy and drift over time, for a period that has decisions. */
export const charts = (monitor) => [
  h(
    "div.columns",
    {},
    labelsCard(monitor),
    accuracyCard(monitor),
    driftCard(monitor),
    monitor.drift.length > 0 && featuresCard(monitor),
  ),
  dayTable(monitor),
];
