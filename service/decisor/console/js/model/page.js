import { button, fill, h, note, typed } from "../core/dom.js";
import { discardDrafts } from "../core/drafts.js";
import { count, plural, words } from "../core/format.js";
import { watchLive } from "../core/live.js";
import { currentRoute, modelLink, modelsChanged } from "../core/routes.js";
import { write } from "../core/write.js";
import { confirmed } from "../parts/confirm.js";
import { problem, show, toast } from "../parts/states.js";
import { classifyTab } from "./classify.js";
import { documentTab, orphanedEdit } from "./document.js";
import { equationsTab } from "./equations.js";
import { evaluateTab } from "./evaluate.js";
import { exploreTab } from "./explore.js";
import { reportTab } from "./report.js";
import { openModel } from "./stored.js";
import { versionsTab } from "./versions.js";

const TABS = [
  { id: "explore", title: "Explore", make: exploreTab },
  { id: "classify", title: "Classify a file", make: classifyTab },
  { id: "report", title: "Report", make: reportTab },
  { id: "evaluate", title: "Evaluate", make: evaluateTab },
  { id: "equations", title: "Equations", make: equationsTab, needsAdmin: true },
  { id: "document", title: "Document", make: documentTab, needsAdmin: true },
  { id: "versions", title: "Versions", make: versionsTab },
];

function facts(model) {
  const settings = [model.rule, model.likelihood, model.k && `k = ${model.k}`, model.metric];
  if (model.tree_count) settings.push(`${model.combine} of ${count(model.tree_count)}`);
  return [
    [model.kind, ...settings.filter(Boolean).map(words)].join(", "),
    plural(model.classes.length, "class", "classes"),
    plural(model.features.length, "feature"),
  ].join(" · ");
}

async function remove(model) {
  const text =
    "All of its versions are deleted, and requests that name it will fail. This cannot be undone.";
  if (!(await confirmed(`Delete ${model.name}?`, text, "Delete"))) return;
  await write(model.name, model, { method: "DELETE", isDone: (live) => !live });
  discardDrafts(model.name);
  toast(`Deleted ${model.name}`);
  modelsChanged("#/");
}

/** What to say when the version on the page is not the live one. */
function notLiveNotice({ name, version, isLive, live }) {
  if (!live) return "This model has been deleted since you opened it.";
  if (!isLive) {
    const link = h("a", { href: modelLink(name) }, `Version ${live.version} is live.`);
    return ["This is an earlier version. ", link];
  }
  const reopen = () => modelsChanged(modelLink(name, currentRoute().tab));
  return [
    `The model has changed: version ${live.version} is live, and this page shows version `,
    `${version}. Your unsaved edits will be kept. `,
    button(`Show version ${live.version}`, reopen, "link"),
  ];
}

/** A model's page: its `element`, and `select`, which shows one of its tabs. */
export async function modelPage(name, version, admin) {
  try {
    return pageOf(await openModel(name, version, admin), version);
  } catch (error) {
    const edit = admin && !version && error.status === 404 && orphanedEdit(name);
    if (!edit) throw error;
    return { element: h("div.stack", {}, problem(error), edit) };
  }
}

function pageOf(model, version) {
  const { name, admin } = model;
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

  function showStatus() {
    const isCurrent = model.isLive && model.live?.etag === model.etag;
    badge.classList.toggle("live", isCurrent);
    fill(notice, !isCurrent && h("p.caution", {}, notLiveNotice(model)));
  }

  const badge = h("span.badge", {}, `version ${model.version}`);
  const [trouble, notice] = [h("div"), h("div", { role: "status" })];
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
        badge,
        note(facts(model)),
      ),
      admin && model.isLive && button("Delete…", () => show(trouble, () => remove(model), null)),
      model.description ? h("p", {}, typed(model.description)) : null,
    ),
    trouble,
    notice,
    !admin && note("This is a classify key. The plot, Equations and Document need an admin key."),
    h(
      "nav.tabs",
      { ariaLabel: "Views of the model" },
      tabs.map((tab) => tab.link),
    ),
    tabs.map((tab) => tab.pane),
  );
  showStatus();
  watchLive(element, model.live, (live) => {
    model.live = live;
    showStatus();
    model.events.dispatchEvent(new Event("livechanged"));
  });
  return { element, select };
}
