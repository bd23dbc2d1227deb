import { latestOnly, modelPath, post } from "../core/api.js";
import { button, card, choice, field, form, h, numberInput, submit, typed } from "../core/dom.js";
import { modelDraft } from "../core/drafts.js";
import { count, figure } from "../core/format.js";
import { show } from "../parts/states.js";
import { answer, headline } from "./answer.js";
import { reasonsFor } from "./reasons.js";
import { explanation } from "./explanation.js";
import { featuresOf, hasText } from "./features.js";

// How many fields show at first beside a plot, which gives the hidden ones typical values.
const FIELDS_BESIDE_PLOT = 12;
const FIELDS_AT_ONCE = 120;
const MOST_FEATURES_WITH_REASONS = 1000; // their time grows with the square of this
const TYPING_PAUSE = 250; // milliseconds

/** The numbers in text such as `0.1, 0.2` or `[0.1 0.2]`. */
const numbersIn = (text) => (text.match(/[^\s,;[\]]+/g) ?? []).map(Number);

function vectorControl({ length, fill }) {
  const placeholder = `${count(length)} numbers${fill ? "; missing: uses the mean" : ""}`;
  const input = h("input", { placeholder, autocapitalize: "off" });
  return {
    input,
    read() {
      const numbers = numbersIn(input.value);
      const fits = numbers.length === length && numbers.every(Number.isFinite);
      input.setCustomValidity(fits || !numbers.length ? "" : `Enter ${count(length)} numbers.`);
      return fits ? numbers : null;
    },
    set: (value) => (input.value = value?.join(", ") ?? ""),
  };
}

/** The control for one feature, with functions that read and set its value. Null is missing. */
function control({ type, categories, length, fill }) {
  if (type === "vector") return vectorControl({ length, fill });
  const shownFill = type === "number" ? figure(fill) : fill;
  const empty = type === "date" ? "as in 2025-03-31 14:30" : "missing";
  const placeholder = fill == null ? empty : `missing: uses ${shownFill}`;
  if (categories) {
    const input = choice([`(${placeholder})`, ...categories], 0);
    return {
      input,
      read: () => categories[input.selectedIndex - 1] ?? null,
      set: (value) => (input.selectedIndex = categories.indexOf(value) + 1),
    };
  }
  if (type === "text") {
    const input = h("textarea", { rows: 4, dir: "auto", placeholder: "Type or paste a text" });
    return { input, read: () => input.value || null, set: (value) => (input.value = value ?? "") };
  }
  const isNumber = type === "number";
  const input = isNumber
    ? numberInput({ placeholder })
    : h("input", { placeholder, autocapitalize: "off" });
  return {
    input,
    read: () => (!input.value ? null : isNumber ? input.valueAsNumber : input.value),
    set: (value) => (input.value = value ?? ""),
  };
}

/** Whether a value that was entered for another version of the model still suits its feature. */
function suits({ type, categories, length }, value) {
  if (value === null) return true;
  if (categories) return categories.includes(value);
  if (type === "vector") return Array.isArray(value) && value.length === length;
  return typeof value === (type === "number" ? "number" : "string");
}

/**
 * A form for one sample, and its answer. `onChange` gets a Map from feature names to the values
 * that the model will use, fills included. `onAnswer` gets the answer in a few words, or null.
 */
export function sampleCard(model, { onChange, onAnswer } = {}) {
  const features = new Map(featuresOf(model).map((feature) => [feature.name, feature]));
  const draft = modelDraft(model.name, "sample");
  const entered = new Map(
    draft.value?.filter(([name, value]) => features.has(name) && suits(features.get(name), value)),
  );
  const controls = new Map();
  const [nextAnswer, nextReasons] = [latestOnly(), latestOnly()];
  const fields = h("div.fields");
  const result = h("div.stack", { ariaLive: "polite" });
  const reasons = h("div.stack");
  const why = h("details", { hidden: true, ontoggle: explain }, h("summary", {}, "Why"), reasons);
  // The scores of a distance model can locate training rows, so they need an admin key.
  const scores = model.admin || model.kind !== "distance" ? ["scores"] : [];
  let typical = null; // from the first plot, for the features that the user has not touched
  let typing; // a text is classified whenever the typing pauses
  let options = {};
  let colours = [];

  const valueOf = (name) => (entered.has(name) ? entered.get(name) : (typical?.get(name) ?? null));
  const usedValue = (name) => valueOf(name) ?? features.get(name).fill ?? null;
  const reportValues = () =>
    onChange?.(new Map(model.features.map((name) => [name, usedValue(name)])));

  function enter(changes) {
    for (const [name, value] of changes) entered.set(name, value);
    draft.value = [...entered];
  }

  function fieldFor(name) {
    const { input, read, set } = control(features.get(name));
    const isText = features.get(name).type === "text";
    input.oninput = () => {
      enter([[name, read()]]);
      clearTimeout(typing);
      if (isText && read()) typing = setTimeout(classify, TYPING_PAUSE);
    };
    input.onchange = () =>
      !isText && input.reportValidity() && result.hasChildNodes() && classify();
    controls.set(name, { set });
    set(valueOf(name));
    return field(typed(name), input, features.get(name).unit === "%" && "Enter 5% as 0.05.");
  }

  function reveal(names) {
    const unshown = names.filter((name) => !controls.has(name));
    fields.append(...unshown.slice(0, FIELDS_AT_ONCE).map(fieldFor));
    more.textContent = `More features (${count(features.size - controls.size)})`;
    more.hidden = controls.size === features.size;
  }

  function ask(include, signal) {
    const samples = [model.features.map(valueOf)];
    const json = { samples, version: model.version, include, ...options };
    if (model.admin) json.record = false; // a made-up sample would distort the monitor's figures
    return post(modelPath(model.name, "/classify"), { json, signal });
  }

  async function fetchAnswer() {
    const include = [...scores];
    if (model.has_probabilities) include.push("probabilities");
    if (features.size <= MOST_FEATURES_WITH_REASONS) include.push("reasons");
    const sent = new Map(model.features.map((name) => [name, valueOf(name)]));
    const classified = await ask(include, nextAnswer());
    // A document with very many features comes without its fills, which the answer then supplies.
    const filled = new Map(classified.filled?.map(({ feature, value }) => [feature, value]));
    for (const [name, value] of filled) features.get(name).fill = value;
    if (filled.size) reportValues();
    const empty = model.features.filter((name) => usedValue(name) === null && !filled.has(name));
    if (classified.undecided[0]?.reason === "missing_value") reveal(empty);
    onAnswer?.(headline(classified));
    why.hidden = false;
    const reject = options.reject ?? model.document?.reject;
    return [
      answer(model, classified, { colours, reject, empty, types: model.types }),
      reasonsFor(classified, sent),
    ];
  }

  function classify() {
    clearTimeout(typing);
    reportValues();
    onAnswer?.(null);
    show(result, fetchAnswer, null);
    explain();
  }

  /** The explanation of a wide model is large, so it is fetched only while it is open. */
  function explain() {
    if (!why.open) return;
    const include = [...scores, "explanation"];
    show(reasons, async () => explanation(await ask(include, nextReasons())), null);
  }

  const more = button("", () => reveal(model.features), "link");
  const hasPlot = model.admin && !hasText(model);
  reveal(hasPlot ? model.features.slice(0, FIELDS_BESIDE_PLOT) : model.features);
  return {
    element: card(
      "Sample",
      form(classify, fields, h("div.actions.spread", {}, submit("Classify"), more)),
      result,
      why,
    ),
    set(changes) {
      enter(changes);
      for (const [name, value] of changes) controls.get(name)?.set(value);
      classify();
    },
    /** Show the fields of a plot's features. The first plot also fills the untouched fields. */
    followPlot(plot) {
      reveal([plot.x, plot.y].filter(Boolean).map((axis) => axis.name));
      if (typical) return;
      typical = new Map(model.features.map((name, index) => [name, plot.typical[index]]));
      colours = plot.colours;
      for (const [name, { set }] of controls) if (!entered.has(name)) set(typical.get(name));
      classify();
    },
    decideBy(changed) {
      options = changed;
      if (result.hasChildNodes()) classify();
    },
  };
}
