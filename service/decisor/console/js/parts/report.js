import { card, h, note, typed } from "../core/dom.js";
import { count, figure, percent, words } from "../core/format.js";
import { importanceCard } from "./importance.js";
import { probabilityCards } from "./probabilities.js";
import { bar, classMatrix, figureCell, table } from "./table.js";
import { inPageTerms } from "./wording.js";

const MOST_MATRIX_CLASSES = 20;

export const labelText = (label) => (label === null ? h("em", {}, "undecided") : typed(label));

/** Large figures. Each entry has a name, a value and maybe a hint; a false one is left out. */
export function figureList(entries) {
  const entry = ([name, value, hint]) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, value, hint && h("small", {}, hint)));
  return h("dl.figures", {}, entries.filter(Boolean).map(entry));
}

function headline(figures) {
  const { accuracy_interval, baseline, auc, log_loss } = figures;
  return figureList([
    ["Accuracy", percent(figures.accuracy), `likely ${accuracy_interval.map(percent).join(" to ")}`],
    ["Baseline", percent(baseline.accuracy), ["always ", typed(baseline.class)]],
    ["Correct", `${count(figures.correct)} of ${count(figures.rows)}`],
    ["Average loss", figure(figures.average_loss), `baseline ${figure(baseline.average_loss)}`],
    ["Undecided", count(figures.undecided)],
    ["Balanced accuracy", percent(figures.balanced_accuracy), "each class counts alike"],
    auc !== null && ["AUC", figure(auc), "0.5 is chance"],
    log_loss !== null && ["Log loss", figure(log_loss), "lower is better"],
  ]);
}

function confusionMatrix({ classes, confusion, per_class }) {
  return classMatrix("Confusion matrix", classes.map(typed), (row, column) => {
    const rows = confusion[row][column];
    if (!rows) return h("td.none", {}, "0");
    const strength = 0.16 + (0.34 * rows) / per_class[row].rows;
    const background = `rgb(${row === column ? "0 114 178" : "213 94 0"} / ${strength})`;
    return h("td", { style: { background } }, count(rows));
  });
}

function confusedPairs({ classes, confusion, per_class }) {
  const mistakes = confusion
    .flatMap((counts, row) =>
      counts.flatMap((rows, column) => (rows && row !== column ? [{ row, column, rows }] : [])),
    )
    .sort((a, b) => b.rows - a.rows);
  const cells = ({ row, column, rows }) => [
    typed(classes[row]),
    typed(classes[column]),
    figureCell(count(rows)),
    figureCell(percent(rows / per_class[row].rows)),
  ];
  const headings = ["True", "Decided", "Rows", "Of the true class"];
  return mistakes.length
    ? table("Mistakes", headings, mistakes, cells, 10)
    : note("No row was given a wrong label.");
}

function classTable(classes, page) {
  const cells = (each) => [
    typed(each.class),
    figureCell(count(each.rows)),
    figureCell(percent(each.precision)),
    figureCell(percent(each.recall)),
  ];
  return table("Figures by class", ["Class", "Rows", "Precision", "Recall"], classes, cells, page);
}

/** The whole confusion matrix or, for many classes, the worst of it first. */
function classCards(figures) {
  if (figures.classes.length <= MOST_MATRIX_CLASSES) {
    return [
      card("Confusion matrix", confusionMatrix(figures)),
      card("By class", classTable(figures.per_class)),
    ];
  }
  const worstFirst = figures.per_class.toSorted((a, b) => (a.f1 ?? 2) - (b.f1 ?? 2));
  return [
    card("Most confused pairs", confusedPairs(figures)),
    card("By class, the worst first", classTable(worstFirst, 10)),
  ];
}

function coverageCard({ coverage, coverage_by }) {
  // Where several thresholds reject the same rows, only the first is listed.
  const steps = coverage.filter(
    (point, index) => point.coverage && point.coverage !== coverage[index - 1]?.coverage,
  );
  const threshold =
    coverage_by === "min_probability" ? "Reject below probability" : "Reject past distance";
  return (
    steps.length > 1 &&
    card(
      "Accuracy against coverage",
      table("Coverage", [threshold, "Rows answered", "Right among them"], steps, (point) => [
        figure(point.threshold),
        figureCell(percent(point.coverage), bar(point.coverage)),
        figureCell(percent(point.accuracy)),
      ]),
    )
  );
}

export const warnings = (answer, isAboutFit) =>
  answer.warnings.map((text) => h("p.caution", { role: "status" }, inPageTerms(text, isAboutFit)));

/** The notes of a fit or an evaluation, after those that `warnings` shows. */
export function notesCard(answer, isAboutFit) {
  const notes = answer.notes.slice(answer.warnings.length);
  const items = notes.map((text) => h("li", {}, inPageTerms(text, isAboutFit)));
  return items.length > 0 && card("Notes", h("ul.notes", {}, items));
}

/** The figures of an evaluation, with `more` cards after the first. */
export function report(title, figures, ...more) {
  const scope = figures.out_of_scope;
  const reasons = Object.entries(figures.reasons).map(
    ([reason, rows]) => `${count(rows)} ${words(reason)}`,
  );
  return [
    card(
      title,
      headline(figures),
      reasons.length > 0 && note(`Undecided rows: ${reasons.join(", ")}.`),
      scope && note(`Out of scope: ${count(scope.caught)} of ${count(scope.rows)} were caught.`),
    ),
    h(figures.classes.length > 6 ? "div.stack" : "div.columns", {}, classCards(figures)),
    more,
    importanceCard(figures),
    probabilityCards(figures),
    coverageCard(figures),
  ];
}
