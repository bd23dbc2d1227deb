import { card, fill, h, note } from "../core/dom.js";
import { figure, percent, plural } from "../core/format.js";
import { stringify } from "../core/json.js";
import { watchLive } from "../core/live.js";
import { modelLink } from "../core/routes.js";
import { notesCard, report } from "../parts/report.js";
import { figureCell, table } from "../parts/table.js";

function leaderboardCard(leaderboard) {
  const settings = (options) =>
    Object.entries(options)
      .map(([name, value]) => `${name} = ${stringify(value)}`)
      .join(", ");
  return card(
    "Leaderboard",
    table(
      "Leaderboard",
      ["Method", "Options", "Average loss", "Accuracy"],
      leaderboard,
      (entry, place) => [
        place
          ? entry.method
          : [h("strong", {}, entry.method), " ", h("span.badge.live", {}, "chosen")],
        settings(entry.options),
        figureCell(figure(entry.average_loss)),
        figureCell(percent(entry.accuracy)),
      ],
      8,
    ),
  );
}

/** What a finished fit shows: the new version, its report, the notes and the leaderboard. */
export function outcome(fitted) {
  const { name, version, method, rows, notes, leaderboard } = fitted;
  const heading = h("h2", { tabIndex: -1 }, `${name} is live`);
  const more = [notesCard(notes), leaderboard && leaderboardCard(leaderboard)];
  requestAnimationFrame(() => {
    heading.focus({ preventScroll: true });
    heading.parentElement.scrollIntoView({ block: "start" });
  });
  watchLive(heading, fitted, () => fill(heading, `This version of ${name} is no longer live`));
  return [
    h(
      "div.card.done",
      {},
      heading,
      note(`Version ${version}, fitted by ${method} to ${plural(rows, "row")}.`),
      h("a.button.primary", { href: modelLink(name) }, "Explore the model"),
    ),
    fitted.report
      ? report(`Cross-validated on ${fitted.report.folds} folds`, fitted.report, more)
      : more,
  ];
}
