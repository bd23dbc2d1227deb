import { field, form, h, submit, typed } from "../core/dom.js";
import { keepFields } from "../core/drafts.js";
import { stringify } from "../core/json.js";
import { NAME_HINT, nameFor, nameInput } from "../parts/naming.js";
import { labelChoice } from "../parts/upload.js";
import { optionFields } from "./options.js";

/** A checkbox for each column, for the fit option `option`. */
function columnChoice(option, legend, columns) {
  const boxes = columns.map((column) =>
    h("input", { type: "checkbox", name: `${option} ${column}` }),
  );
  const labels = columns.map((column, index) => h("label.check", {}, boxes[index], typed(column)));
  return {
    element: h("fieldset", {}, h("legend", {}, legend), h("div.fields.wide", {}, labels)),
    read: () => columns.filter((_, index) => boxes[index].checked),
  };
}

/**
 * The form for one file. What the user enters is kept in `entries` for the next file's form.
 * `onFit` gets the model's name and the request's fields.
 */
export function fitForm({ file, preview, declared, entries }, onFit) {
  const label = labelChoice(preview);
  const name = nameInput(nameFor(file));
  const options = optionFields(declared);
  const ignored = columnChoice("ignore", "Columns to leave out", preview.columns);
  const coded = columnChoice("categorical", "Columns to treat as categories", preview.columns);
  const method = h(
    "select",
    { name: "method", onchange: () => options.showFor(method.value) },
    declared.methods.map(({ name: value, title }) => h("option", { value }, `${value}: ${title}`)),
  );
  const more = h(
    "details",
    {},
    h("summary", {}, "More options"),
    h("div.stack", {}, ignored.element, coded.element, options.element),
  );
  const without = (columns, others) => columns.filter((column) => !others.includes(column));
  const fields = () => [
    ["label", label.read()],
    ["method", method.value],
    ["ignore", stringify(without(ignored.read(), [label.read()]))],
    ["categorical", stringify(without(coded.read(), [label.read(), ...ignored.read()]))],
    ...options.read(),
  ];
  const element = form(
    () => onFit(name.value, fields()),
    h(
      "div.fields.wide",
      {},
      field("Label column", label.select, "The column that holds each row's class."),
      field("Method", method),
      field("Model name", name, NAME_HINT),
    ),
    more,
    h("div.actions", {}, submit("Fit")),
  );
  keepFields(element, entries);
  options.showFor(method.value);
  // An option that is set, or that stops the form, must be in view.
  more.open = [options, ignored, coded].some((part) => part.read().length);
  more.addEventListener("invalid", () => (more.open = true), true);
  return element;
}
