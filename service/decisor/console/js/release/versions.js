import { get, modelPath } from "../core/api.js";
import { button, codes, fill, h, note, typed } from "../core/dom.js";
import { moment, percent, words } from "../core/format.js";
import { modelLink, showLive } from "../core/routes.js";
import { paged } from "../parts/paged.js";
import { show } from "../parts/states.js";
import { figureCell, table } from "../parts/table.js";
import { makeLive } from "./promotion.js";
import { trialCard } from "./trial.js";

const PAGE = 50;
// The status comes second, so that a narrow screen shows it without scrolling.
const HEADINGS = ["Version", "Status", "Aliases", "Accuracy", "Made", "Origin", "What changed"];

const oneLine = (...content) => h("td.unbroken", {}, content);

export function versionsTab(model, onReturn) {
  const { name, admin } = model;
  const [trouble, list, trial] = [h("div"), h("div"), h("div")];

  async function change(version, verb) {
    if (await makeLive(model.live, version, verb)) showLive(name);
  }

  const attempt = (version, verb) => () => show(trouble, () => change(version, verb), null);

  function status({ version, live }) {
    if (live) return h("span.badge.live", {}, "live");
    const [verb, ariaLabel] =
      version < model.live.version
        ? ["Roll back", `Roll back to version ${version}`]
        : ["Promote", `Promote version ${version}`];
    return admin && h("button.link", { ariaLabel, onclick: attempt(version, verb) }, verb);
  }

  // The server picks the version, and passes over those that were rolled back or never live.
  const undoButton = ({ version }) =>
    h(
      "div.actions",
      {},
      button("Undo the last change", attempt(version, "Roll back")),
      note(`This rolls back to version ${version}.`),
    );

  function row(listed) {
    const { version, aliases, accuracy, author, origin, from_version, changed } = listed;
    const link = (tab, text) => h("a", { href: modelLink(name, tab, version) }, text);
    const others = aliases.filter((alias) => alias !== "live");
    return [
      oneLine(link("explore", `Version ${version}`)),
      oneLine(status(listed)),
      others.map((alias) => [h("span.badge", {}, alias), " "]),
      figureCell(accuracy == null ? "–" : link("report", percent(accuracy))),
      oneLine(moment(listed.created_at), author && note("by ", typed(author))),
      oneLine(words(origin ?? "–"), from_version && ` from ${from_version}`, note(listed.kind)),
      h(
        "div.prose",
        {},
        changed && (changed.length ? codes(changed) : "nothing"),
        listed.description ? note(typed(listed.description)) : null,
      ),
    ];
  }

  async function page(cursor) {
    const { versions, next } = await get(modelPath(name, "/versions"), { limit: PAGE, cursor });
    if (!cursor && admin && model.live.version) {
      const candidates = versions.filter(({ live }) => !live).map(({ version }) => version);
      show(trial, () => trialCard(model, candidates, change), null);
    }
    const target = admin && versions.find((each) => each.rollback_target);
    return [[target && undoButton(target), table("Versions", HEADINGS, versions, row, PAGE)], next];
  }

  function load() {
    fill(trial);
    const none = "The model has no versions left.";
    fill(list, model.live ? paged("Show older versions", page) : note(none));
  }

  model.events.addEventListener("livechanged", load);
  onReturn(load);
  load();
  return h("div.stack", {}, h("div.card", {}, trouble, list), trial);
}
