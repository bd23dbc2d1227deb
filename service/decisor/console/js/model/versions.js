import { get, modelPath } from "../core/api.js";
import { button, fill, h, note, typed } from "../core/dom.js";
import { moment } from "../core/format.js";
import { modelLink } from "../core/routes.js";
import { write } from "../core/write.js";
import { confirmed } from "../parts/confirm.js";
import { loaded, show } from "../parts/states.js";
import { table } from "../parts/table.js";
import { showSaved } from "./stored.js";

const PAGE = 50;

const oneLine = (content) => h("td.unbroken", {}, content);

export function versionsTab(model) {
  const { name } = model;
  const [trouble, list] = [h("div"), h("div")];

  async function rollBack(version) {
    const { live } = model;
    const text =
      `A copy of version ${version} goes live at once. ` +
      `Version ${live.version} stays in the history.`;
    const question = `Roll back to version ${version}?`;
    if (!(await confirmed(question, text, "Roll back", "primary"))) return;
    showSaved(await write(name, live, { method: "POST", route: "/rollback", json: { version } }));
  }

  const status = (version) =>
    version === model.live?.version
      ? h("span.badge.live", {}, "live")
      : model.admin &&
        h(
          "button.link",
          {
            ariaLabel: `Roll back to version ${version}`,
            onclick: () => show(trouble, () => rollBack(version), null),
          },
          "Roll back",
        );

  // The server picks the version, and passes over those that have been rolled back.
  const undoButton = ({ version }) =>
    h(
      "div.actions",
      {},
      button("Undo the last change", () => show(trouble, () => rollBack(version), null)),
      note(`This rolls back to version ${version}.`),
    );

  // The status comes second, so that a narrow screen shows it without scrolling.
  const headings = ["Version", "Status", "Made", "Kind", "Description"];
  const row = ({ version, created_at, kind, description }) => [
    oneLine(h("a", { href: modelLink(name, "explore", version) }, `Version ${version}`)),
    oneLine(status(version)),
    oneLine(moment(created_at)),
    kind,
    h("span.prose", {}, typed(description ?? "")),
  ];

  const pageFrom = (cursor) =>
    loaded(async () => {
      const { versions, next } = await get(modelPath(name, "/versions"), { limit: PAGE, cursor });
      const older = button("Show older versions", () => older.replaceWith(pageFrom(next)));
      const target = model.admin && versions.find((each) => each.rollback_target);
      return [
        target && undoButton(target),
        table("Versions", headings, versions, row, PAGE),
        next && older,
      ];
    });

  const load = () => fill(list, model.live ? pageFrom() : note("The model has no versions left."));
  model.events.addEventListener("livechanged", load);
  load();
  return h("div.card.narrow", {}, trouble, list);
}
