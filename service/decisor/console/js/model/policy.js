import { button, card, field, fill, form, h, note, numberInput, typed } from "../core/dom.js";
import { keepFields, modelDraft } from "../core/drafts.js";
import { mergePatch, stringify } from "../core/json.js";
import { show } from "../parts/states.js";
import { classMatrix } from "../parts/table.js";
import { saveDraft } from "./stored.js";

const MOST_LOSS_CLASSES = 12;

/** A field's number, or null if it is empty. An invalid field counts as its saved value. */
function numberIn(input) {
  const text = input.validity.valid ? input.value : input.defaultValue;
  return text ? Number(text) : null;
}

function complaint({ ariaLabel, validity, min, max }) {
  const range = max ? ` from ${min} to ${max}` : min ? ` of at least ${min}` : "";
  const wrong = validity.valueMissing && !validity.badInput ? "is empty" : "is not valid";
  return `“${ariaLabel}” ${wrong}: enter a number${range}.`;
}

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
        name: stringify([classes[row], classes[column]]),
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
      const loss = inputs.map((row) => row.map(numberIn));
      return stringify(loss) === stringify(saved) ? document.loss : loss;
    },
  };
}

function rejectControl(model) {
  const saved = model.document.reject ?? {};
  const input = (name, ariaLabel, limits) =>
    numberInput({
      name,
      ariaLabel,
      defaultValue: saved[name] ?? "",
      placeholder: "off",
      ...limits,
    });
  const inputs = [
    input("min_probability", "Least probability", { min: 0, max: 1 }),
    input("cost", "Reject above this risk"),
    input("max_distance", "Reject past this distance", { min: 0 }),
  ];
  const [probability, cost, distance] = inputs;
  const slider = h("input", { type: "range", min: 0, max: 1, step: 0.01 });
  slider.oninput = (event) => {
    event.stopPropagation();
    probability.value = slider.valueAsNumber || "";
    probability.dispatchEvent(new Event("input", { bubbles: true }));
  };
  return {
    element: [
      model.has_probabilities &&
        h("div.threshold", {}, field("Reject below this probability", slider), probability),
      h(
        "div.fields",
        {},
        model.has_probabilities && field(cost.ariaLabel, cost),
        model.has_distance && field(distance.ariaLabel, distance),
      ),
    ],
    update(loss = []) {
      slider.value = numberIn(probability) ?? 0;
      // No risk is below the least loss, so a lower limit would reject every row.
      cost.min = loss.flat().reduce((least, each) => Math.min(least, each), 0);
    },
    read: () =>
      Object.fromEntries(
        inputs.map((each) => [each.name, numberIn(each)]).filter(([, value]) => value !== null),
      ),
  };
}

/**
 * The loss, reject and resolve settings. `onChange` gets those that differ from the model's, as
 * options for a request. Only the Save button stores them.
 */
export function policyCard(model, onChange) {
  const loss = model.has_probabilities ? lossControl(model) : null;
  const reject = rejectControl(model);
  const resolves = model.document.resolve ?? ["knn", "bayes"].includes(model.kind);
  const resolve = h("input", { type: "checkbox", name: "resolve", defaultChecked: resolves });
  const read = () => ({ loss: loss?.read(), reject: reject.read(), resolve: resolve.checked });
  const saved = read();
  const draft = model.isLive ? modelDraft(model.name, "decision") : { value: null };
  const [notice, faults, trouble] = [h("div"), h("div"), h("div")];
  const save = () => saveDraft(model, draft, mergePatch(saved, read()));
  const saveButton = button("Save as a new version", () => show(trouble, save, null), "primary");
  const actions = h("div.actions", {}, model.isLive && saveButton, button("Discard", discard));
  let previewed = stringify({});

  function discard() {
    element.reset();
    preview();
    element.querySelector("input").focus();
  }

  function preview() {
    reject.update(loss?.read());
    const inputs = [...element.querySelectorAll("input")];
    for (const input of inputs) input.ariaInvalid = String(!input.validity.valid);
    const invalid = inputs.filter((input) => !input.validity.valid);
    const changed = Object.entries(read()).filter(
      ([name, value]) => stringify(value) !== stringify(saved[name]),
    );
    fill(trouble);
    fill(
      faults,
      invalid.length > 0 &&
        h(
          "div.problem",
          { role: "alert" },
          invalid.map((input) => h("p", {}, complaint(input))),
          h("p", {}, "Until then, the preview uses the saved value."),
        ),
    );
    saveButton.disabled = invalid.length > 0;
    actions.hidden = !changed.length && !invalid.length;
    if (actions.hidden) {
      draft.value = null;
      fill(notice);
    }
    const options = Object.fromEntries(changed);
    if (stringify(options) !== previewed) onChange(options);
    previewed = stringify(options);
  }

  const element = form(
    preview,
    notice,
    reject.element,
    loss?.element,
    h("label.check", {}, resolve, "Guess where the rule leaves it open"),
    faults,
    trouble,
    actions,
  );
  if (draft.value && draft.value.version !== model.version) {
    const text =
      `You tried these changes on version ${draft.value.version}. They are still unsaved, ` +
      `and now apply to version ${model.version}.`;
    fill(notice, h("p.caution", { role: "status" }, text));
  }
  keepFields(element, {
    get value() {
      return draft.value?.fields;
    },
    set value(fields) {
      draft.value = { version: model.version, fields };
    },
  });
  element.addEventListener("input", preview);
  preview();
  return card("Decision", note("Try changes here. Only saving stores them."), element);
}
