import {
  button,
  card,
  field,
  fill,
  form,
  h,
  note,
  numberInput,
  submit,
  typed,
} from "../core/dom.js";
import { mergePatch, stringify } from "../core/json.js";
import { show } from "../parts/states.js";
import { classMatrix } from "../parts/table.js";
import { save } from "./stored.js";

const MOST_LOSS_CLASSES = 12;

function lossControl(model) {
  const { classes, document } = model;
  if (classes.length > MOST_LOSS_CLASSES) {
    return {
      element: note("With this many classes, edit the loss matrix in the document."),
      read: () => document.loss,
    };
  }
  const saved =
    document.loss ?? classes.map((_, row) => classes.map((_, column) => Number(row !== column)));
  const inputs = saved.map((losses, row) =>
    losses.map((defaultValue, column) =>
      numberInput({
        defaultValue,
        required: true,
        ariaLabel: `Loss when ${classes[row]} is decided as ${classes[column]}`,
      }),
    ),
  );
  return {
    element: h(
      "div",
      {},
      h("h3", {}, "Loss"),
      classMatrix("Loss matrix", classes.map(typed), (row, column) =>
        h("td", {}, inputs[row][column]),
      ),
    ),
    read() {
      const loss = inputs.map((row) => row.map((input) => input.valueAsNumber));
      return stringify(loss) === stringify(saved) ? document.loss : loss;
    },
  };
}

function rejectControl(model) {
  const saved = model.document.reject ?? {};
  const input = (name, limits) =>
    numberInput({ name, defaultValue: saved[name] ?? "", placeholder: "off", ...limits });
  const inputs = [
    input("min_probability", { min: 0, max: 1 }),
    input("cost"),
    input("max_distance", { min: 0 }),
  ];
  const [probability, cost, distance] = inputs;
  const slider = h("input", {
    type: "range",
    min: 0,
    max: 1,
    step: 0.01,
    defaultValue: saved.min_probability ?? 0,
  });
  slider.oninput = () => (probability.value = slider.valueAsNumber || "");
  probability.oninput = () => (slider.value = probability.value || 0);
  probability.ariaLabel = "Least probability";
  return {
    element: [
      model.has_probabilities &&
        h("div.threshold", {}, field("Reject below this probability", slider), probability),
      h(
        "div.fields",
        {},
        model.has_probabilities && field("Reject above this risk", cost),
        model.has_distance && field("Reject past this distance", distance),
      ),
    ],
    read: () =>
      Object.fromEntries(
        inputs.filter((each) => each.value).map((each) => [each.name, each.valueAsNumber]),
      ),
  };
}

/** Loss, reject and resolve. `onChange` gets those that differ from the model's, as request options. */
export function policyCard(model, onChange) {
  const loss = model.has_probabilities ? lossControl(model) : null;
  const reject = rejectControl(model);
  const resolves = model.document.resolve ?? ["knn", "bayes"].includes(model.kind);
  const resolve = h("input", { type: "checkbox", defaultChecked: resolves });
  const read = () => ({ loss: loss?.read(), reject: reject.read(), resolve: resolve.checked });
  const saved = read();
  const trouble = h("div");
  const actions = h(
    "div.actions",
    { hidden: true },
    model.isLive && submit("Save as a new version"),
    button("Discard", () => {
      element.reset();
      preview();
    }),
  );

  function preview() {
    if (!element.checkValidity()) return;
    const changed = Object.entries(read()).filter(
      ([name, value]) => stringify(value) !== stringify(saved[name]),
    );
    actions.hidden = !changed.length;
    fill(trouble);
    onChange(Object.fromEntries(changed));
  }

  const write = () => save(model, "explore", "PATCH", "", mergePatch(saved, read()));
  const element = form(
    () => actions.hidden || !model.isLive || show(trouble, write, null),
    reject.element,
    loss?.element,
    h("label.check", {}, resolve, "Guess where the rule leaves it open"),
    trouble,
    actions,
  );
  element.oninput = preview;
  return card("Decision", note("Try changes here. Only saving stores them."), element);
}
