import { card, fill, h, note } from "../core/dom.js";
import { figure, percent, plural } from "../core/format.js";
import { stringify } from "../core/json.js";
import { watchLive } from "../core/live.js";
import { modelLink } from "../core/routes.js";
import { notesCard, report, warnings } from "../parts/report.js";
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
          ? [entry.method, entry.dropped && note(`dropped after ${plural(entry.rows, "row")}`)]
          : [h("strong", {}, entry.method), " ", h("span.badge.live", {}, "chosen")],
        settings(entry.options),
        figureCell(figure(entry.average_loss)),
        figureCell(percent(entry.accuracy)),
      ],
      8,
    ),
  );
}

/** The warnings, figures, notes and leaderboard of a fit, whether just made or stored. */
export function fitReport(fitted) {
  const more = [notesCard(fitted), fitted.leaderboard && leaderboardCard(fitted.leaderboard)];
  const title = fitted.report && `Cross-validated on ${plural(fitted.report.folds, "fold")}`;
  return [warnings(fitted), title ? report(title, fitted.report, more) : more];
}

/** What a finished fit shows: the new version, its report, the notes and the leaderboard. */
export function outcome(fitted) {
  const { name, version, method, rows } = fitted;
  const heading = h("h2", { tabIndex: -1 }, `${name} is live`);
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
    fitReport(fitted),
  ];
}
