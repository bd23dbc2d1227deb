import { latestOnly, modelPath, post } from "../core/api.js";
import { card, field, fill, form, h, submit } from "../core/dom.js";
import { keepFields } from "../core/drafts.js";
import { stringify } from "../core/json.js";
import { allowedName, nameFor, nameHint, nameInput } from "../parts/naming.js";
import { problem } from "../parts/states.js";
import { labelChoice } from "../parts/upload.js";
import { columnTable } from "./columns.js";
import { lossControl, rejectControl } from "./decision.js";
import { optionFields } from "./options.js";

// The value of a select that asks for no column, and is no column's name.
const NO_COLUMN = "\u0001";

/** The columns that say how rows may be split into folds. */
function foldColumns(columns) {
  const select = (name, ...first) =>
    h("select", { name }, first, columns.map((value) => h("option", { value }, value)));
  const option = (value, text) => h("option", { value }, text);
  const none = () => option(NO_COLUMN, "none");
  const group = select("group", option("", "as before, or a repeated id"), none());
  const time = select("time", option("", "as before, or none"), none());
  return {
    element: [
      field("Group column", group, "If one patient, customer or device has several rows."),
      field("Time column", time, "To test only on later rows than were learned from."),
    ],
    read: () =>
      [group, time]
        .filter(({ value }) => value)
        .map(({ name, value }) => [name, value === NO_COLUMN ? "" : value]),
  };
}

/** What the user has entered, which outlasts one file's form. */
export const newEntries = () => ({ value: null, types: new Map(), costs: new Map() });

/**
 * The form for one file. `onFit` gets the model's name, the request's fields, and a function that
 * asks the server what it makes of the columns.
 */
export function fitForm({ file, preview, declared, entries }, onFit) {
  const label = labelChoice(preview);
  const name = nameInput(allowedName(nameFor(file)));
  const options = optionFields(declared);
  const columns = columnTable(declared.types, entries.types, refresh);
  const [loss, reject] = [lossControl(entries.costs), rejectControl()];
  const folds = foldColumns(preview.columns);
  const method = h(
    "select",
    { name: "method", onchange: () => options.showFor(method.value) },
    declared.methods.map(({ name: value, title }) => h("option", { value }, `${value}: ${title}`)),
  );
  const more = h(
    "details",
    {},
    h("summary", {}, "More options"),
    h("div.stack", {}, loss.element, reject.element, h("h3", {}, "Other"), options.element),
  );
  const trouble = h("div");
  const nextSignal = latestOnly();

  function columnFields() {
    const present = new Set(preview.columns.filter((column) => column !== label.read()));
    const types = [...entries.types].filter(([column]) => present.has(column));
    return [
      label.read() !== undefined && ["label", label.read()],
      types.length > 0 && ["types", stringify(Object.fromEntries(types))],
      ...folds.read(),
    ].filter(Boolean);
  }

  const describe = (model, signal) =>
    post(modelPath(model, "/columns"), { file, fields: columnFields(), signal });

  let refreshed;
  function refresh() {
    refreshed = showColumns();
  }

  async function showColumns() {
    const signal = AbortSignal.any([nextSignal(), file.replaced]);
    columns.element.ariaBusy = "true";
    try {
      const model = allowedName(name.validity.valid ? name.value : "model");
      const described = await describe(model, signal);
      columns.show(described.columns);
      loss.show(described.classes);
      more.open ||= loss.read().length > 0;
      fill(trouble);
    } catch (error) {
      if (signal.aborted) return;
      fill(trouble, problem(error, refresh));
    }
    columns.element.ariaBusy = "false";
  }

  async function start() {
    await refreshed; // the costs that were kept from another file need its classes
    fill(trouble); // the fit reports the same problem, if it is still there
    const rest = [loss, reject, options].flatMap((part) => part.read());
    onFit(name.value, [...columnFields(), ["method", method.value], ...rest], describe);
  }

  const element = form(
    start,
    card("Columns", trouble, columns.element),
    card(
      "Model",
      h(
        "div.fields.wide",
        {},
        field("Label column", label.select, "The column that holds each row's class."),
        field("Method", method),
        field("Model name", name, nameHint()),
        folds.element,
      ),
      more,
      h("div.actions", {}, submit("Fit")),
    ),
  );
  keepFields(element, entries);
  options.showFor(method.value);
  element.addEventListener("change", ({ target }) => {
    if (target === name || ["label", "group"].includes(target.name)) refresh();
  });
  refresh();
  // An option that is set, or that stops the form, must be in view.
  more.open = [options, reject].some((part) => part.read().length);
  more.addEventListener("invalid", () => (more.open = true), true);
  return element;
}
