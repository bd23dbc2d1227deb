import { get, modelPath } from "../core/api.js";
import { button, h, typed } from "../core/dom.js";
import { moment } from "../core/format.js";
import { modelLink } from "../core/routes.js";
import { confirmed } from "../parts/confirm.js";
import { loaded, show } from "../parts/states.js";
import { table } from "../parts/table.js";
import { save } from "./stored.js";

const PAGE = 50;

export function versionsTab(model) {
  const trouble = h("div");

  async function rollBack(version) {
    const text = `A copy of version ${version} goes live at once. Version ${model.liveVersion} stays in the history.`;
    if (await confirmed(`Roll back to version ${version}?`, text, "Roll back", "primary")) {
      await save(model, "versions", "POST", "/rollback", { version });
    }
  }

  const row = ({ version, created_at, kind, description }) => [
    h("a", { href: modelLink(model.name, "explore", version) }, `Version ${version}`),
    moment(created_at),
    kind,
    h("span.prose", {}, typed(description ?? "")),
    version === model.liveVersion
      ? h("span.badge.live", {}, "live")
      : model.admin &&
        h(
          "button.link",
          {
            ariaLabel: `Roll back to version ${version}`,
            onclick: () => show(trouble, () => rollBack(version), null),
          },
          "Roll back",
        ),
  ];

  const pageFrom = (cursor) =>
    loaded(async () => {
      const { versions, next } = await get(modelPath(model.name, "/versions"), {
        limit: PAGE,
        cursor,
      });
      const older = button("Show older versions", () => older.replaceWith(pageFrom(next)));
      return [
        table(
          "Versions",
          ["Version", "Made", "Kind", "Description", "Status"],
          versions,
          row,
          PAGE,
        ),
        next && older,
      ];
    });

  return h("div.card.narrow", {}, trouble, pageFrom());
}
