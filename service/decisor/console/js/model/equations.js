import { get, modelPath } from "../core/api.js";
import { card, h, note, typed } from "../core/dom.js";
import { count } from "../core/format.js";
import { loaded } from "../parts/states.js";
import { table } from "../parts/table.js";

const MOST_WEIGHTS = 500_000;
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
  bayes: ["rⱼ(x) = Σᵢ Lᵢⱼ · p(x|i) · p(i) / p(x)", "The class j with the least risk rⱼ wins."],
};

async function boundaryTable(model) {
  const { classes, features, rule, name, version } = model;
  const planes =
    rule === "one_vs_rest" ? classes.length : (classes.length * (classes.length - 1)) / 2;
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
      table(
        "Boundaries",
        ["First class", "Second class", "Boundary"],
        boundaries,
        ({ between, equation }) => [
          typed(between[0]),
          between[1] === null ? h("em", {}, "the rest") : typed(between[1]),
          h("code.equation", {}, equation),
        ],
      ),
    ];
  } catch (error) {
    if (error.code !== "no_boundaries") throw error;
    return note(error.message);
  }
}

export function equationsTab(model) {
  const [formula, text] = RULES[model.rule ?? model.kind];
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
    card(
      "Boundaries",
      loaded(() => boundaryTable(model)),
    ),
  );
}
