import { button, card, fill, h, note } from "../core/dom.js";
import { figure, percent, plural } from "../core/format.js";
import { stringify } from "../core/json.js";
import { watchLive } from "../core/live.js";
import { modelLink, modelsChanged } from "../core/routes.js";
import { notesCard, report, warnings } from "../parts/report.js";
import { show } from "../parts/states.js";
import { figureCell, table } from "../parts/table.js";
import { comparisonCard } from "../release/comparison.js";
import { makeLive } from "../release/promotion.js";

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
  const leaderboard = fitted.leaderboard && leaderboardCard(fitted.leaderboard);
  const more = [notesCard(fitted, true), leaderboard];
  const title = fitted.report && `Cross-validated on ${plural(fitted.report.folds, "fold")}`;
  return [warnings(fitted, true), title ? report(title, fitted.report, more) : more];
}

/** The links and the button that lead on from a staged fit. */
function nextSteps({ name, version }, promote) {
  const link = (tab, text) => h("a.button", { href: modelLink(name, tab, version) }, text);
  return [
    link("report", "Compare on a file"),
    link("versions", "Run a trial"),
    button(`Promote version ${version}`, promote, "primary"),
  ];
}

/**
 * What a finished fit shows: the new version, its report, the notes and the leaderboard. A refit
 * is staged, and is shown beside `before`, the version that was live when it began.
 */
export function outcome(fitted, before) {
  const { name, version, method, rows } = fitted;
  const heading = h("h2", { tabIndex: -1 });
  const [actions, trouble, beside] = [h("div.actions"), h("div"), h("div")];
  const explore = h("a.button.primary", { href: modelLink(name) }, "Explore the model");
  let live = before ?? fitted;
  let wasLive = false;

  async function promote() {
    if (!(await makeLive(live, version))) return;
    follow(fitted);
    explore.focus();
    modelsChanged();
  }

  function follow(now) {
    live = now;
    const isLive = live?.etag === fitted.etag;
    const isStaged = !(wasLive ||= isLive) && Boolean(live);
    if (isLive) fill(heading, `${name} is live`);
    else if (isStaged) fill(heading, `Version ${version} of ${name} is staged`);
    else fill(heading, `This version of ${name} is no longer live`);
    if (isStaged) fill(actions, nextSteps(fitted, () => show(trouble, promote, null)));
    else if (!actions.contains(explore)) fill(actions, explore);
    fill(beside, isStaged && live.version && comparisonCard(live, version));
  }

  follow(live);
  requestAnimationFrame(() => {
    heading.focus({ preventScroll: true });
    heading.parentElement.scrollIntoView({ block: "start" });
  });
  watchLive(heading, live, follow);
  const made = note(`Version ${version}, fitted by ${method} to ${plural(rows, "row")}.`);
  return [h("div.card.done", {}, heading, made, actions), trouble, beside, fitReport(fitted)];
}
