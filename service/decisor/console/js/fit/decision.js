import { field, fill, h, note, numberInput, typed } from "../core/dom.js";
import { stringify } from "../core/json.js";
import { classMatrix } from "../parts/table.js";

const MOST_LOSS_CLASSES = 12;

/** The cost of each mistake. `costs` keeps what was typed, by true and decided class. */
export function lossControl(costs) {
  const json = h("input", { placeholder: '{"bad": {"good": 5}}', spellcheck: false });
  const element = h("div.stack", {
    role: "group",
    ariaLabel: "Cost of mistakes",
    tabIndex: -1,
    "data-options": "loss",
  });
  let classes;

  function cell(row, column) {
    const [actual, decided] = [classes[row], classes[column]];
    const key = stringify([actual, decided]);
    const input = numberInput({
      ariaLabel: `Loss when ${actual} is decided as ${decided}`,
      placeholder: row === column ? "0" : "1",
      value: costs.get(key) ?? "",
      oninput: () => costs.set(key, input.value),
    });
    return h("td", {}, input);
  }

  /** The costs that were typed for the rows of one class, as entries by decided class. */
  const typedFor = (actual) =>
    classes
      .map((decided) => [decided, costs.get(stringify([actual, decided]))])
      .filter(([, cost]) => cost)
      .map(([decided, cost]) => [decided, Number(cost)]);

  return {
    element,
    show(found) {
      if (stringify(found) === stringify(classes)) return;
      classes = found;
      fill(
        element,
        h("h3", {}, "Cost of mistakes"),
        !classes
          ? note("Choose the label column first.")
          : classes.length > MOST_LOSS_CLASSES
            ? field("Loss", json, "As JSON, by true and then decided class. Others cost 1.")
            : classMatrix("Loss matrix", classes.map(typed), cell),
      );
    },
    read() {
      if (!classes) return [];
      if (classes.length > MOST_LOSS_CLASSES) return json.value ? [["loss", json.value]] : [];
      const rows = classes
        .map((actual) => [actual, typedFor(actual)])
        .filter(([, entries]) => entries.length)
        .map(([actual, entries]) => [actual, Object.fromEntries(entries)]);
      return rows.length ? [["loss", stringify(Object.fromEntries(rows))]] : [];
    },
  };
}

/** The limits past which a row gets no label. */
export function rejectControl() {
  const limits = [
    ["min_probability", "Reject below this probability", { min: 0, max: 1 }],
    ["cost", "Reject above this risk", {}],
    ["max_distance", "Reject past this distance", { min: 0 }],
  ].map(([key, label, range]) => {
    const input = numberInput({ name: `reject.${key}`, placeholder: "off", ...range });
    return { key, input, element: field(label, input) };
  });
  const title = "When to give no label";
  return {
    element: h(
      "div.stack",
      { role: "group", ariaLabel: title, tabIndex: -1, "data-options": "reject" },
      h("h3", {}, title),
      h("div.fields.wide", {}, limits.map(({ element }) => element)),
    ),
    read() {
      const set = limits.filter(({ input }) => input.value);
      const reject = Object.fromEntries(set.map(({ key, input }) => [key, Number(input.value)]));
      return set.length ? [["reject", stringify(reject)]] : [];
    },
  };
}
