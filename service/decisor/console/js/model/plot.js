import { get, modelPath, send } from "../core/api.js";
import { button, choice, field, fill, h, note } from "../core/dom.js";
import { modelDraft } from "../core/drafts.js";
import { loading, problem, show } from "../parts/states.js";
import { download } from "../parts/upload.js";
import { placeOf, stride, valueAt, zoomed } from "./axis.js";
import { featuresOf } from "./features.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
const clamp = (value, low = 0, high = 1) => Math.min(high, Math.max(low, value));
const share = (fraction) => `${fraction * 100}%`;

/** The server's plot, with a cursor on it. `onPick` gets a Map from feature names to values. */
export function plotCard(model, { onDraw, onPick }) {
  const path = modelPath(model.name, "/plot");
  const chosenAxes = modelDraft(model.name, "axes");
  const withAxes = featuresOf(model).flatMap(({ name, hasAxis }) => (hasAxis ? [name] : []));
  const isFeature = (name) => withAxes.includes(name);
  const hasAxes = Object.values(chosenAxes.value ?? {}).every(isFeature);
  let view = (hasAxes && chosenAxes.value) || {};
  let options = {};
  let values = new Map(); // the sample, by feature name
  let drawn = null;
  let drawing = false;
  let wanted = false;
  let width = 0;

  const image = h("img");
  const answer = h("span");
  const outside = h("span", { hidden: true }, " (off the plot)");
  const tag = h("span.tag", { ariaHidden: "true", hidden: true }, answer, outside);
  const cursor = h("span.cursor", { hidden: true }, tag);
  const frame = h(
    "div.frame",
    {
      tabIndex: 0,
      role: "application",
      ariaLabel: "Decision regions. The arrow keys move the sample.",
    },
    cursor,
  );
  const figure = h("figure.plot", { hidden: true }, image, frame);
  const status = h("div", {}, loading("Drawing…"));
  const sides = withAxes.length > 1 ? ["x", "y"] : [];
  const selects = sides.map((side) => choice(withAxes, -1, { onchange: () => chooseAxis(side) }));

  const typical = (name) => drawn.typical[model.features.indexOf(name)];
  const axes = () => [drawn.x, drawn.y].filter(Boolean);
  const places = () => axes().map((axis) => placeOf(axis, values.get(axis.name)));
  const placesInView = () => places().map((place) => (place >= 0 && place <= 1 ? place : 0.5));

  function query() {
    const held = [...values].filter(
      ([name, value]) =>
        value != null && value !== typical(name) && name !== view.x && name !== view.y,
    );
    const hold = held.length ? Object.fromEntries(held) : null;
    return { version: model.version, ...view, ...options, hold };
  }

  /** Only one request runs at a time. Changes made meanwhile are drawn together by the next. */
  async function draw() {
    wanted = true;
    if (drawing) return;
    drawing = true;
    figure.ariaBusy = "true";
    while (wanted) {
      wanted = false;
      try {
        await display(await get(path, { ...query(), width, format: "json" }));
        fill(status);
      } catch (error) {
        fill(status, problem(error, draw));
      }
    }
    drawing = false;
    figure.ariaBusy = "false";
    figure.classList.toggle("failed", status.hasChildNodes());
  }

  async function display(plot) {
    const old = image.src;
    image.src = URL.createObjectURL(new Blob([plot.svg], { type: "image/svg+xml" }));
    await image.decode();
    URL.revokeObjectURL(old);
    drawn = plot;
    // From here on the axes stay put while the settings and the sample change.
    if (!view.x || !wanted) {
      view = { x: plot.x.name, y: plot.y?.name, x_range: plot.x.range, y_range: plot.y?.range };
      selects.forEach(
        (select, side) => (select.selectedIndex = withAxes.indexOf(axes()[side].name)),
      );
    }
    image.alt = `Decision regions over ${axes()
      .map((axis) => axis.name)
      .join(" and ")}. ${plot.notes.join(" ")}`;
    for (const [edge, fraction] of Object.entries(plot.frame)) frame.style[edge] = share(fraction);
    figure.hidden = tools.hidden = false;
    placeCursor();
    onDraw(plot);
  }

  function placeCursor() {
    // A sample beyond the axes is marked at the nearest edge.
    const [x, y = 0.5] = places().map((place) => clamp(place));
    cursor.hidden = places().some(Number.isNaN);
    outside.hidden = places().every((place) => place === clamp(place));
    cursor.classList.toggle("outside", !outside.hidden);
    tag.classList.toggle("before", x > 0.5);
    Object.assign(cursor.style, { left: share(x), bottom: share(y) });
  }

  function pick(chosen) {
    const picked = new Map(
      axes().map((axis, side) => [axis.name, valueAt(axis, clamp(chosen[side]))]),
    );
    values = new Map([...values, ...picked]);
    placeCursor();
    onPick(picked);
  }

  function chooseAxis(side) {
    const [x, y] = selects.map((select) => withAxes[select.selectedIndex]);
    view = x !== y ? { x, y } : side === "x" ? { x, y: view.x } : { x: view.y, y };
    chosenAxes.value = view;
    draw();
  }

  function zoom(factor) {
    const [x, y] = placesInView();
    view = { ...view, x_range: zoomed(drawn.x, factor, x), y_range: zoomed(drawn.y, factor, y) };
    draw();
  }

  function reset() {
    view = { x: view.x, y: view.y };
    draw();
  }

  const saveAs = (format) =>
    button(
      format.toUpperCase(),
      () =>
        show(
          status,
          async () => {
            const response = await send(path, { query: { ...query(), format } });
            download(await response.blob(), `${model.name}.${format}`);
          },
          null,
        ),
      "link",
    );

  frame.onclick = (event) => {
    const box = frame.getBoundingClientRect();
    pick([(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height]);
  };
  frame.onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    if (!arrow || event.altKey) return;
    event.preventDefault();
    pick(placesInView().map((place, side) => place + arrow[side] * stride(axes()[side])));
  };

  const tools = h(
    "div.axes",
    { hidden: true },
    selects.map((select, side) => field(["Across", "Up"][side], select)),
    h(
      "div.actions",
      {},
      h("button", { ariaLabel: "Zoom out", title: "Zoom out", onclick: () => zoom(2) }, "−"),
      h(
        "button",
        { ariaLabel: "Zoom in", title: "Zoom in on the sample", onclick: () => zoom(0.5) },
        "+",
      ),
      h("button", { ariaLabel: "Reset the zoom", onclick: reset }, "Reset"),
    ),
  );
  const element = h(
    "section.card",
    { ariaLabel: "Plot" },
    tools,
    status,
    figure,
    h(
      "div.actions.spread",
      {},
      note("Click the plot to classify that point."),
      note("Save as ", saveAs("svg"), " or ", saveAs("png")),
    ),
  );

  // The plot is drawn for the width of its card, so that its text is legible on any screen.
  new ResizeObserver(([{ contentRect }]) => {
    const fitting = clamp(Math.round(element.clientWidth), 320, 2000);
    if (!contentRect.width || Math.abs(fitting - width) < 40) return;
    width = fitting;
    draw();
  }).observe(element);

  return {
    element,
    showAnswer(text) {
      fill(answer, text);
      tag.hidden = !text;
    },
    decideBy(changed) {
      options = changed;
      if (width) draw();
    },
    moveTo(sample) {
      if (!drawn) return;
      const isHeldMoved = [...sample].some(
        ([name, value]) =>
          name !== view.x &&
          name !== view.y &&
          (value ?? typical(name)) !== (values.get(name) ?? typical(name)),
      );
      values = sample;
      placeCursor();
      if (isHeldMoved) draw();
    },
  };
}
