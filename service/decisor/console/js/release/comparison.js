import { get, modelPath, post } from "../core/api.js";
import { card, field, form, h, note, submit, typed } from "../core/dom.js";
import { count, figure, percent, plural } from "../core/format.js";
import { difference } from "../fit/changes.js";
import { labelText } from "../parts/report.js";
import { loaded, showWork } from "../parts/states.js";
import { figureCell, table } from "../parts/table.js";
import { detectOr, upload } from "../parts/upload.js";
import { inPageTerms } from "../parts/wording.js";

const MOST_EDITS = 20; // that are followed back to a fit
const FIGURES = [
  ["Accuracy", (report) => percent(report.accuracy)],
  ["Likely accuracy", (report) => report.accuracy_interval.map(percent).join("–")],
  ["Baseline", (report) => percent(report.baseline.accuracy)],
  ["Balanced accuracy", (report) => percent(report.balanced_accuracy)],
  ["Average loss", (report) => figure(report.average_loss)],
  ["Undecided", (report) => percent(report.undecided / report.rows)],
  ["AUC", (report) => figure(report.auc)],
  ["Log loss", (report) => figure(report.log_loss)],
  ["Rows tested", (report) => count(report.rows)],
];

const headingsFor = (live, version) => [`Live (${live.version})`, `Version ${version}`];

const figureRows = (reports) =>
  FIGURES.map(([name, text]) => [name, ...reports.map((each) => (each ? text(each) : "–"))]).filter(
    ([, ...texts]) => texts.some((text) => text !== "–"),
  );

const besideEachOther = (label, headings, rows) =>
  table(label, ["", ...headings], rows, ([name, ...texts]) => [
    name,
    ...texts.map((text) => figureCell(text)),
  ]);

/** A version's report or, for an edited version, that of the fit which it came from. */
async function storedReport({ name, version, origin, from_version }, steps = MOST_EDITS) {
  const orNull = (error) => (error.status === 404 ? null : Promise.reject(error));
  const stored = await get(modelPath(name, "/report"), { version }).catch(orNull);
  if (stored || origin !== "patch" || !steps) return stored ?? {};
  const source = await get(modelPath(name, "/summary"), { version: from_version }).catch(orNull);
  return source ? storedReport(source, steps - 1) : {};
}

/** The stored reports of the `live` version and of another, and what differs for their callers. */
export async function comparison(live, version) {
  const summary = await get(modelPath(live.name, "/summary"), { version });
  const fits = await Promise.all([storedReport(live), storedReport(summary)]);
  const borrowed = [live.version, version].map(
    (own, index) =>
      fits[index].report &&
      fits[index].version !== own &&
      note(
        `Version ${own} is an edit of version ${fits[index].version}. The figures are those of `,
        "that fit, and do not allow for the edit.",
      ),
  );
  const rows = [
    ["Method", fits[0].method ?? live.kind, fits[1].method ?? summary.kind],
    ...figureRows(fits.map(({ report }) => report)),
    ["Warnings", ...fits.map(({ warnings }) => warnings?.length ?? "–")],
  ];
  const areBothTested = fits.every(({ report }) => report);
  const isSameData = fits[0].data_digest && fits[0].data_digest === fits[1].data_digest;
  const changes = Object.entries({ classes: "Classes", features: "Features" }).map(
    ([key, title]) => [title, difference(live[key], summary[key])],
  );
  return [
    besideEachOther("Both reports", headingsFor(live, version), rows),
    borrowed,
    !areBothTested && note("Only a version that was cross-validated has figures."),
    areBothTested &&
      !isSameData &&
      note("Each was tested on its own data, so a difference may come from the data alone."),
    table("Changes for callers", ["For callers", `Version ${version}`], changes, (row) => row),
  ];
}

export const comparisonCard = (live, version, ...more) =>
  card(
    "Beside the live version",
    loaded(() => comparison(live, version)),
    more,
  );

function compared(headings, { rows, agreement, figures, differences, notes }) {
  const cells = ({ row, labels, truth }) => [
    figureCell(count(row + 1)),
    ...labels.map(labelText),
    ...(figures ? [typed(truth ?? "")] : []),
  ];
  const columns = ["Row", ...headings, ...(figures ? ["True label"] : [])];
  return [
    h("p", {}, `They agree on ${percent(agreement)} of ${plural(rows, "row")}.`),
    notes.map((text) => note(inPageTerms(text))),
    figures && besideEachOther("Both on this file", headings, figureRows(figures)),
    differences.length > 0 && table("Rows that differ", columns, differences, cells, 10),
  ];
}

/** A place to drop one file, on which both versions are then scored. */
export function fileComparison(live, version) {
  function steps(file, { columns }) {
    const others = columns.filter((name) => !live.features.includes(name));
    const label = detectOr("label", others);
    const result = h("div.stack");
    async function compare(signal) {
      const query = { first: live.version, second: version, label: label.value || null };
      const answer = await post(modelPath(live.name, "/compare"), { file, query, signal });
      return compared(headingsFor(live, version), answer);
    }
    return [
      form(
        () => showWork(result, "Comparing…", compare, file.replaced),
        h("div.fields.wide", {}, field("Column of true labels", label)),
        h("div.actions", {}, submit("Compare")),
      ),
      result,
    ];
  }
  return upload("Drop a file that neither was fitted to, to compare them on it", steps, live);
}
