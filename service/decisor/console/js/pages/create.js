import { modelPath, send } from "../core/api.js";
import { choice, field, form, h, submit } from "../core/dom.js";
import { pretty } from "../core/json.js";
import { modelLink, modelsChanged } from "../core/routes.js";
import { editor } from "../parts/editor.js";
import { NAME_HINT, nameInput } from "../parts/naming.js";
import { toast } from "../parts/states.js";

const STARTERS = {
  "Linear functions": {
    kind: "linear",
    rule: "argmax",
    classes: ["a", "b", "c"],
    weights: [
      [-1, 1, 0],
      [1, 1, -1],
      [0, -1, 0],
    ],
  },
  "Minimum distance": {
    kind: "distance",
    prototypes: [
      [0, 0],
      [6, 0],
      [2, 5],
    ],
    labels: ["a", "b", "c"],
  },
  "Nearest neighbours": {
    kind: "knn",
    k: 3,
    samples: [
      [0, 0],
      [1, 2],
      [2, 1],
      [4, 4],
      [5, 2],
      [6, 5],
    ],
    labels: ["a", "a", "a", "b", "b", "b"],
  },
  "Bayes, least risk": {
    kind: "bayes",
    classes: ["ok", "fraud"],
    priors: [0.9, 0.1],
    loss: [
      [0, 1],
      [5, 0],
    ],
    likelihood: {
      type: "gaussian",
      means: [
        [0, 0],
        [2, 2],
      ],
      covariance: [
        [1, 0],
        [0, 1],
      ],
    },
  },
};

export function createPage() {
  const texts = Object.values(STARTERS).map((starter) => pretty(starter));
  const { element, input, attempt } = editor(texts[0]);
  const name = nameInput();
  let chosen = 0;
  const starter = choice(Object.keys(STARTERS), chosen, {
    onchange() {
      texts[chosen] = input.value;
      chosen = starter.selectedIndex;
      input.value = texts[chosen];
      input.dispatchEvent(new Event("input"));
    },
  });

  async function create(json) {
    await send(modelPath(name.value), {
      method: "PUT",
      json,
      headers: { "If-None-Match": "*" },
    }).catch((error) => {
      throw error.status === 412
        ? new Error(`There is already a model called ${name.value}. Choose another name.`)
        : error;
    });
    toast(`Created ${name.value}`);
    modelsChanged(modelLink(name.value));
  }

  return h(
    "div.stack.narrow",
    {},
    h("h1", {}, "Write a model"),
    h(
      "div.card",
      {},
      form(
        () => attempt(create),
        h(
          "div.fields.wide",
          {},
          field("Model name", name, NAME_HINT),
          field("Start from", starter),
        ),
        element,
        h("div.actions", {}, submit("Create")),
      ),
    ),
  );
}
