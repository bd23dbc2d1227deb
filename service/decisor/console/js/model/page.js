import { button, fill, h, note, typed } from "../core/dom.js";
import { plural, words } from "../core/format.js";
import { modelLink, modelsChanged } from "../core/routes.js";
import { confirmed } from "../parts/confirm.js";
import { show, toast } from "../parts/states.js";
import { classifyTab } from "./classify.js";
import { documentTab } from "./document.js";
import { equationsTab } from "./equations.js";
import { evaluateTab } from "./evaluate.js";
import { exploreTab } from "./explore.js";
import { change, openModel } from "./stored.js";
import { versionsTab } from "./versions.js";

const TABS = [
  { id: "explore", title: "Explore", make: exploreTab },
  { id: "classify", title: "Classify a file", make: classifyTab },
  { id: "evaluate", title: "Evaluate", make: evaluateTab },
  { id: "equations", title: "Equations", make: equationsTab, needsAdmin: true },
  { id: "document", title: "Document", make: documentTab, needsAdmin: true },
  { id: "versions", title: "Versions", make: versionsTab },
];

function facts(model) {
  const settings = [model.rule, model.likelihood, model.k && `k = ${model.k}`, model.metric];
  return [
    [model.kind, ...settings.filter(Boolean).map(words)].join(", "),
    plural(model.classes.length, "class", "classes"),
    plural(model.features.length, "feature"),
  ].join(" · ");
}

async function remove(model) {
  const text =
    "All of its versions go, and requests that name it will fail. This cannot be undone.";
  if (!(await confirmed(`Delete ${model.name}?`, text, "Delete"))) return;
  await change(model, "DELETE");
  toast(`Deleted ${model.name}`);
  modelsChanged("#/");
}

export async function modelPage(name, version, admin) {
  const model = await openModel(name, version, admin);
  const tabs = TABS.filter((tab) => admin || !tab.needsAdmin).map((tab) => ({
    ...tab,
    link: h("a", { href: modelLink(name, tab.id, version) }, tab.title),
    pane: h("div", { hidden: true }),
  }));

  function select(id) {
    const chosen = tabs.find((tab) => tab.id === id) ?? tabs[0];
    for (const tab of tabs) {
      tab.link.ariaCurrent = tab === chosen ? "page" : null;
      tab.pane.hidden = tab !== chosen;
    }
    if (!chosen.pane.hasChildNodes()) fill(chosen.pane, chosen.make(model));
  }

  const trouble = h("div");
  const element = h(
    "div.stack",
    {},
    h(
      "div.heading",
      {},
      h(
        "div.actions",
        {},
        h("h1", {}, model.name),
        h(model.isLive ? "span.badge.live" : "span.badge", {}, `version ${model.version}`),
        note(facts(model)),
      ),
      admin && model.isLive && button("Delete…", () => show(trouble, () => remove(model), null)),
      model.description ? h("p", {}, typed(model.description)) : null,
    ),
    trouble,
    !model.isLive &&
      h(
        "p.caution",
        {},
        "This is an earlier version. ",
        h("a", { href: modelLink(name) }, `Version ${model.liveVersion} is live.`),
      ),
    h(
      "nav.tabs",
      { ariaLabel: "Views of the model" },
      tabs.map((tab) => tab.link),
    ),
    tabs.map((tab) => tab.pane),
  );
  return { element, select };
}
