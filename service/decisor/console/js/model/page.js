import { button, fill, h, note, typed } from "../core/dom.js";
import { discardDrafts } from "../core/drafts.js";
import { count, plural, words } from "../core/format.js";
import { watchLive } from "../core/live.js";
import { currentRoute, modelLink, modelsChanged } from "../core/routes.js";
import { write } from "../core/write.js";
import { monitorTab } from "../monitor/tab.js";
import { confirmed } from "../parts/confirm.js";
import { problem, show, toast } from "../parts/states.js";
import { eventsTab } from "../release/events.js";
import { makeLive } from "../release/promotion.js";
import { versionsTab } from "../release/versions.js";
import { classifyTab } from "./classify.js";
import { documentTab, orphanedEdit } from "./document.js";
import { equationsTab } from "./equations.js";
import { evaluateTab } from "./evaluate.js";
import { exploreTab } from "./explore.js";
import { reportTab } from "./report.js";
import { openModel } from "./stored.js";

// `make(model, onReturn)` builds a tab once. It may give `onReturn` a function to call at each
// later visit.
const TABS = [
  { id: "explore", title: "Explore", make: exploreTab },
  { id: "classify", title: "Classify a file", make: classifyTab },
  { id: "report", title: "Report", make: reportTab },
  { id: "evaluate", title: "Evaluate", make: evaluateTab },
  { id: "equations", title: "Equations", make: equationsTab, needsAdmin: true },
  { id: "document", title: "Document", make: documentTab, needsAdmin: true },
  { id: "versions", title: "Versions", make: versionsTab },
  { id: "monitor", title: "Monitor", make: monitorTab, needsAdmin: true },
  { id: "events", title: "Events", make: eventsTab, needsAdmin: true },
];
const FOR_ADMINS = "The plot, Monitor, Events, Equations and Document";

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
  const request = { method: "DELETE", isDone: (live) => !live };
  try {
    await write(model.name, model, request);
  } catch (error) {
    if (error.code !== "has_decisions") throw error;
    const more = `${model.name} has recorded decisions. It can only be deleted along with them.`;
    if (!(await confirmed("Erase its decisions too?", more, "Delete and erase"))) return;
    await write(model.name, model, { ...request, query: { purge: true } });
  }
  discardDrafts(model.name);
  toast(`Deleted ${model.name}`);
  modelsChanged("#/");
}

const reopen = (name) => modelsChanged(modelLink(name, currentRoute().tab));

/** What to say when the version on the page was not, or is no longer, the live one. */
function notLiveNotice({ name, version, isLive, live, admin }, promoteButton) {
  if (!live) return "This model has been deleted since you opened it.";
  const showLive = button(`Show version ${live.version}`, () => reopen(name), "link");
  if (live.version === version && !isLive) return ["This version has gone live. ", showLive];
  if (isLive && live.version) {
    return [
      `The model has changed: version ${live.version} is live, and this page shows version `,
      `${version}. Your unsaved edits will be kept. `,
      showLive,
    ];
  }
  const isEarlier = version < live.version;
  return [
    isEarlier ? "This is an earlier version. " : "This version is not live. ",
    live.version
      ? h("a", { href: modelLink(name) }, `Version ${live.version} is live.`)
      : "No version is, so requests that name none fail.",
    admin && !isEarlier && [" ", promoteButton],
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
    if (chosen.pane.hasChildNodes()) chosen.refresh?.();
    else fill(chosen.pane, chosen.make(model, (refresh) => (chosen.refresh = refresh)));
  }

  function showStatus() {
    const isCurrent = model.isLive && model.live?.etag === model.etag;
    badge.classList.toggle("live", isCurrent);
    fill(notice, !isCurrent && h("p.caution", {}, notLiveNotice(model, promoteButton)));
  }

  async function promote() {
    if (await makeLive(model.live, model.version)) reopen(name);
  }

  const promoteButton = button("Promote this version", () => show(trouble, promote, null), "link");
  const mayDelete = admin && (model.isLive || !model.live.version);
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
      mayDelete && button("Delete…", () => show(trouble, () => remove(model), null)),
      model.description ? h("p", {}, typed(model.description)) : null,
    ),
    trouble,
    notice,
    !admin && note(`This is a classify key. ${FOR_ADMINS} need an admin key.`),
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
