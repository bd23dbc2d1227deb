import { get } from "../core/api.js";
import { h, note, typed } from "../core/dom.js";
import { count } from "../core/format.js";
import { modelLink } from "../core/routes.js";
import { figureCell, table } from "../parts/table.js";

const SHOWN = 20;

const start = (href, title, text) =>
  h("a.card.start", { href }, h("h2", {}, title), h("p", {}, text));

function overview({ models, next }) {
  return h(
    "div.card",
    {},
    table(
      "Stored models",
      ["Model", "Kind", "Classes", "Features", "Version", "Description"],
      models,
      (model) => [
        h("a", { href: modelLink(model.name) }, typed(model.name)),
        model.kind,
        figureCell(count(model.classes.length)),
        figureCell(count(model.features.length)),
        figureCell(model.live === false ? `${model.version} (staged)` : model.version),
        h("span.prose.note", {}, typed(model.description ?? "")),
      ],
    ),
    next && note(`These are the first ${SHOWN}. The list of models has them all, and a filter.`),
  );
}

export async function welcomePage(admin) {
  const page = await get("models", { limit: SHOWN });
  const isEmpty = !page.models.length;
  return h(
    "div.stack.narrow",
    {},
    h("h1", {}, isEmpty ? "No models yet" : "Models"),
    admin
      ? h(
          "div.columns",
          {},
          start(
            "#/fit",
            "Fit from a file →",
            "Drop a labelled table and get a served, evaluated model.",
          ),
          start(
            "#/new",
            "Write a model →",
            "Type weights, prototypes, examples or densities as JSON.",
          ),
        )
      : h(
          "p.caution",
          {},
          "This is a classify key: it can classify and evaluate. Plots, documents and changes need an admin key.",
        ),
    isEmpty
      ? note(
          "For examples to look at, start the server with ",
          h("code", {}, "decisor serve --demo"),
          ".",
        )
      : overview(page),
  );
}
