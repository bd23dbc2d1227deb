import { get } from "../core/api.js";
import { button, fill, h, note, typed } from "../core/dom.js";
import { count } from "../core/format.js";
import { currentRoute, modelLink } from "../core/routes.js";
import { loading, show } from "../parts/states.js";

const PAGE = 100;
const WORTH_FILTERING = 12;

async function allModels() {
  const models = [];
  let cursor;
  do {
    const page = await get("models", { limit: 500, cursor });
    models.push(...page.models.map(({ name, kind }) => ({ name, kind })));
    cursor = page.next;
  } while (cursor);
  return models;
}

export function sidebar(element, admin) {
  let models = [];
  let shown = PAGE;
  const filter = h("input", {
    type: "search",
    placeholder: "Filter",
    ariaLabel: "Filter the models",
    hidden: true,
    oninput: list,
  });
  const items = h("div.stack");
  const holder = h("div");

  function list() {
    const wanted = filter.value.trim().toLowerCase();
    const found = models.filter(
      ({ name, kind }) => name.toLowerCase().includes(wanted) || kind === wanted,
    );
    const more = () => {
      shown += PAGE;
      list();
      items.querySelectorAll("a")[shown - PAGE].focus();
    };
    fill(
      items,
      h(
        "ul",
        {},
        found
          .slice(0, shown)
          .map(({ name, kind }) =>
            h("li", {}, h("a", { href: modelLink(name) }, typed(name), " ", h("small", {}, kind))),
          ),
      ),
      !found.length && note(models.length ? "No model matches." : "No models yet."),
      found.length > shown &&
        button(`Show more (${count(found.length - shown)} left)`, more, "link"),
    );
    mark();
  }

  function mark() {
    const here = modelLink(currentRoute().name);
    for (const link of items.querySelectorAll("a"))
      link.ariaCurrent = link.hash === here ? "page" : null;
  }

  const reload = (waiting = null) =>
    show(
      holder,
      async () => {
        models = await allModels();
        filter.hidden = models.length < WORTH_FILTERING && !filter.value;
        list();
        return items;
      },
      waiting,
    );

  fill(
    element,
    h(
      "div.stack",
      {},
      admin && h("a.button.primary", { href: "#/fit" }, "Fit from a file"),
      admin && h("a.button", { href: "#/new" }, "Write a model"),
      admin && h("a.button", { href: "#/import" }, "Import trees"),
      filter,
      holder,
    ),
  );
  element.hidden = false;
  reload(loading());
  return { mark, reload };
}
