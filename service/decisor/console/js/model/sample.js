import { latestOnly, modelPath, post } from "../core/api.js";
import { button, card, choice, field, form, h, numberInput, submit, typed } from "../core/dom.js";
import { count } from "../core/format.js";
import { show } from "../parts/states.js";
import { answer, headline } from "./answer.js";
import { explanation } from "./explanation.js";

const PAGE = 12;

/** A form for one sample, and its answer. `onChange` gets a Map from feature names to values. */
export function sampleCard(model, { onChange, onAnswer } = {}) {
  const values = new Map(model.features.map((name) => [name, null]));
  const categories = new Map(Object.entries(model.categories));
  const setters = new Map();
  const [nextAnswer, nextReasons] = [latestOnly(), latestOnly()];
  const fields = h("div.fields");
  const result = h("div.stack", { ariaLive: "polite" });
  const reasons = h("div.stack");
  const why = h("details", { hidden: true, ontoggle: explain }, h("summary", {}, "Why"), reasons);
  let options = {};
  let colours = [];
  let isOffered = false;

  function control(name) {
    const known = categories.get(name);
    const input = known
      ? choice(["(missing)", ...known], 0)
      : numberInput({ placeholder: "missing" });
    const setter = known
      ? (value) => (input.selectedIndex = known.indexOf(value) + 1)
      : (value) => (input.value = value ?? "");
    input.onchange = () => {
      if (!input.reportValidity()) return;
      values.set(
        name,
        known ? (known[input.selectedIndex - 1] ?? null) : input.value ? input.valueAsNumber : null,
      );
      if (result.hasChildNodes()) classify();
    };
    setters.set(name, setter);
    setter(values.get(name));
    return field(typed(name), input);
  }

  const unshown = () => model.features.filter((name) => !setters.has(name));

  function reveal(names) {
    fields.append(...names.filter((name) => !setters.has(name)).map(control));
    more.textContent = `More features (${count(model.features.length - setters.size)})`;
    more.hidden = setters.size === model.features.length;
  }

  function ask(include, signal) {
    const json = { samples: [[...values.values()]], version: model.version, include, ...options };
    return post(modelPath(model.name, "/classify"), { json, signal });
  }

  function classify() {
    onChange?.(new Map(values));
    show(
      result,
      async () => {
        const classified = await ask(
          model.has_probabilities ? ["scores", "probabilities"] : ["scores"],
          nextAnswer(),
        );
        onAnswer?.(headline(classified));
        why.hidden = false;
        return answer(model, classified, colours);
      },
      null,
    );
    explain();
  }

  /** Only on demand: the explanation of a wide model is large. */
  function explain() {
    if (why.open)
      show(
        reasons,
        async () => explanation(await ask(["scores", "explanation"], nextReasons())),
        null,
      );
  }

  function set(changes) {
    for (const [name, value] of changes) {
      values.set(name, value);
      setters.get(name)?.(value);
    }
    classify();
  }

  const more = button("", () => reveal(unshown().slice(0, 10 * PAGE)), "link");
  reveal(model.features.slice(0, PAGE));
  return {
    element: card(
      "Sample",
      form(classify, fields, h("div.actions.spread", {}, submit("Classify"), more)),
      result,
      why,
    ),
    set,
    /** Show a plot's features. The first plot's typical values fill the fields still empty. */
    offer(plot) {
      reveal([plot.x, plot.y].filter(Boolean).map((axis) => axis.name));
      if (isOffered) return;
      isOffered = true;
      colours = plot.colours;
      set(model.features.map((name, index) => [name, values.get(name) ?? plot.typical[index]]));
    },
    decideBy(changed) {
      options = changed;
      if (result.hasChildNodes()) classify();
    },
  };
}
