import { h } from "../core/dom.js";
import { percent } from "../core/format.js";

export const MOST_SERIES = 6; // the style sheet tells so many apart
const [WIDTH, HEIGHT] = [420, 290];
const MARGIN = { left: 52, right: 18, top: 10, bottom: 44 };
const TICKS = [0, 0.25, 0.5, 0.75, 1];

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity));
  return element;
}

const across = (share) => MARGIN.left + share * (WIDTH - MARGIN.left - MARGIN.right);
const up = (share) => HEIGHT - MARGIN.bottom - share * (HEIGHT - MARGIN.top - MARGIN.bottom);

const line = (points, look) =>
  shape("polyline", { class: look, points: points.map(({ x, y }) => [across(x), up(y)]).join(" ") });

function axes(xTitle, yTitle, xTicks, yText) {
  const text = (content, x, y, more) => shape("text", { x, y, ...more }, content);
  return [
    xTicks.map((tick) => [
      line([0, 1].map((y) => ({ x: tick.at, y })), "grid"),
      text(tick.text, across(tick.at), up(0) + 17),
    ]),
    TICKS.map((at) => [
      line([0, 1].map((x) => ({ x, y: at })), "grid"),
      text(yText(at), across(0) - 6, up(at) + 4, { class: "end" }),
    ]),
    text(xTitle, across(0.5), HEIGHT - 6),
    text(yTitle, -up(0.5), 11, { transform: "rotate(-90)" }),
  ];
}

/**
 * A line chart on which both axes run from 0 to 1. Each of the `series` has a `name` and `points`
 * of `x`, `y`, a `title` and maybe a `radius`. `diagonal` names a line along y = x. The axes show
 * percentages, unless there are `xTicks`, each with `at` and `text`, or a function `yText`.
 */
export function chart({ label, xTitle, yTitle, series, diagonal, xTicks, yText = percent }) {
  xTicks ??= TICKS.map((at) => ({ at, text: percent(at) }));
  const dot = ({ x, y, title, radius = 2.5 }) =>
    shape("circle", { cx: across(x), cy: up(y), r: radius }, shape("title", {}, title));
  const lines = series.map(({ points }, index) =>
    shape("g", { class: `series-${index}` }, line(points, "line"), points.map(dot)),
  );
  const picture = shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    axes(xTitle, yTitle, xTicks, yText),
    diagonal ? line([0, 1].map((at) => ({ x: at, y: at })), "diagonal") : [],
    lines,
  );
  const key = (name, look) => h("span", {}, h(`i.${look}`), name);
  return h(
    "figure.chart",
    {},
    picture,
    h(
      "figcaption",
      {},
      series.map(({ name }, index) => key(name, `series-${index}`)),
      diagonal && key(diagonal, "diagonal"),
    ),
  );
}
