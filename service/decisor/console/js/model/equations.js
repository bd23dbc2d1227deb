import { get, modelPath } from "../core/api.js";
import { card, fill, h, note, typed } from "../core/dom.js";
import { count } from "../core/format.js";
import { loaded } from "../parts/states.js";
import { table } from "../parts/table.js";
import { curvesCard } from "./curves.js";
import { hasText } from "./features.js";

const MOST_WEIGHTS = 500_000;
const [ROUNDED_DIGITS, ALL_DIGITS] = [5, 15];
const RULES = {
  two_class: [
    "d(x) = w · f(x) + w₀",
    "The first class wins where d > 0, and the second where d < 0.",
  ],
  one_vs_rest: ["dᵢ(x) = wᵢ · f(x) + wᵢ₀", "Class i wins where dᵢ > 0 and every other dⱼ < 0."],
  pairwise: [
    "dᵢⱼ(x) = wᵢⱼ · f(x) + wᵢⱼ₀,  dⱼᵢ = −dᵢⱼ",
    "Class i wins where dᵢⱼ > 0 for every other class j.",
  ],
  argmax: ["dᵢ(x) = wᵢ · f(x) + wᵢ₀", "The class with the highest dᵢ wins."],
  distance: [
    "Dᵢ(x) = min ‖x − z‖ over the prototypes z of class i",
    "The class with the least Dᵢ wins.",
  ],
  knn: [
    "vᵢ(x) = the votes of class i among the k examples nearest to x",
    "The class with the most votes wins.",
  ],
  trees: [
    "dᵢ(x) = Σₜ leafₜᵢ(x), over the trees t",
    "Each tree leads x to one leaf. The class with the highest dᵢ wins.",
  ],
  bayes: ["rⱼ(x) = Σᵢ Lᵢⱼ · p(x|i) · p(i) / p(x)", "The class j with the least risk rⱼ wins."],
};

const pairCount = (classes) => (classes.length * (classes.length - 1)) / 2;

/** `-2*x1 + x2 + 1`, with each weight rounded to `digits`. The last weight is the free term. */
function weightedSum({ weights, terms }, digits) {
  const parts = weights.flatMap((weight, index) => {
    if (!weight) return [];
    const size = Number(Math.abs(Number(weight)).toPrecision(digits));
    const isFree = index === weights.length - 1;
    const text = isFree ? size : size === 1 ? terms[index] : `${size}*${terms[index]}`;
    return `${weight < 0 ? "-" : "+"} ${text}`;
  });
  return parts.join(" ").replace(/^\+ /, "").replace(/^- /, "-") || "0";
}

/** The table that `make(digits)` gives, with rounded weights unless the user asks for more. */
function withRounding(make) {
  const holder = h("div", {}, make(ROUNDED_DIGITS));
  const onchange = ({ target }) => fill(holder, make(target.checked ? ALL_DIGITS : ROUNDED_DIGITS));
  const box = h("input", { type: "checkbox", onchange });
  return [holder, h("label.check.note", {}, box, "Show every digit")];
}

async function functionTable({ name, version, features, classes, rule }) {
  const rows = rule === "pairwise" ? pairCount(classes) : classes.length;
  if (rows * features.length > MOST_WEIGHTS) {
    return note("There are too many weights for a page. Download them from the Document tab.");
  }
  const { functions } = await get(`console/${modelPath(name, "/functions")}`, { version });
  return withRounding((digits) =>
    table("Decision functions", ["Class", "Function"], functions, (each) => [
      [typed(each.between[0]), each.between[1] !== null && [" over ", typed(each.between[1])]],
      h("code.equation", {}, `d(x) = ${weightedSum(each, digits)}`),
    ]),
  );
}

async function boundaryTable(model) {
  const { classes, features, rule, name, version } = model;
  const planes = rule === "one_vs_rest" ? classes.length : pairCount(classes);
  const path = modelPath(name, "/boundaries");
  if (planes * features.length > MOST_WEIGHTS) {
    return note(
      `Up to ${count(planes)} equations are too many for a page. Read them from `,
      h("code", {}, `GET /${path}`),
      ".",
    );
  }
  try {
    const { boundaries } = await get(path, { version });
    return [
      note("In your own units. The left side is positive on the first class's side."),
      withRounding((digits) =>
        table("Boundaries", ["First class", "Second class", "Boundary"], boundaries, (each) => [
          typed(each.between[0]),
          each.between[1] === null ? h("em", {}, "the rest") : typed(each.between[1]),
          h("code.equation", {}, `${weightedSum(each, digits)} = 0`),
        ]),
      ),
    ];
  } catch (error) {
    if (error.code !== "no_boundaries") throw error;
    return note(error.message);
  }
}

export function equationsTab(model) {
  const [formula, text] = RULES[model.rule ?? model.kind];
  const hasEquations = model.kind !== "trees" && model.basis !== "matern" && !hasText(model);
  return h(
    "div.stack.narrow",
    {},
    card(
      "Rule",
      h("p.formula", {}, model.basis ? formula : formula.replace("f(x)", "x")),
      h("p", {}, text, model.basis && ` f(x) is the ${model.basis} basis.`),
      model.document.loss &&
        model.kind !== "bayes" &&
        note("This model has a loss matrix, so the least risk wins instead."),
    ),
    model.has_curves && curvesCard(model),
    hasEquations &&
      model.kind === "linear" &&
      card(
        "Decision functions",
        loaded(() => functionTable(model)),
      ),
    hasEquations &&
      card(
        "Boundaries",
        loaded(() => boundaryTable(model)),
      ),
  );
}
