import { card, h, note, typed } from "../core/dom.js";
import { count, figure, percent, words } from "../core/format.js";
import { bar, classMatrix, figureCell, table } from "./table.js";

const MOST_MATRIX_CLASSES = 30;

function headline({ accuracy, correct, rows, average_loss, undecided }) {
  const figures = {
    Accuracy: percent(accuracy),
    Correct: `${count(correct)} of ${count(rows)}`,
    "Average loss": figure(average_loss),
    Undecided: count(undecided),
  };
  return h(
    "dl.figures",
    {},
    Object.entries(figures).map(([name, value]) =>
      h("div", {}, h("dt", {}, name), h("dd", {}, value)),
    ),
  );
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

function commonMistakes({ classes, confusion }) {
  const mistakes = confusion
    .flatMap((counts, row) =>
      counts.flatMap((rows, column) => (rows && row !== column ? [{ row, column, rows }] : [])),
    )
    .sort((a, b) => b.rows - a.rows);
  return [
    note("With this many classes, only the mistakes are listed."),
    table("Mistakes", ["True", "Decided", "Rows"], mistakes, ({ row, column, rows }) => [
      typed(classes[row]),
      typed(classes[column]),
      figureCell(count(rows)),
    ]),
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

export const notesCard = (notes) =>
  notes.length > 0 &&
  card(
    "Notes",
    h(
      "ul.notes",
      {},
      notes.map((text) => h("li", {}, text)),
    ),
  );

/** The figures of an evaluation, with `more` cards after the first. */
export function report(title, figures, ...more) {
  const reasons = Object.entries(figures.reasons).map(
    ([reason, rows]) => `${count(rows)} ${words(reason)}`,
  );
  const isSmall = figures.classes.length <= MOST_MATRIX_CLASSES;
  return [
    card(
      title,
      headline(figures),
      reasons.length > 0 && note(`Undecided rows: ${reasons.join(", ")}.`),
    ),
    h(
      figures.classes.length > 6 ? "div.stack" : "div.columns",
      {},
      card("Confusion matrix", isSmall ? confusionMatrix(figures) : commonMistakes(figures)),
      card(
        "By class",
        table(
          "Figures by class",
          ["Class", "Rows", "Precision", "Recall"],
          figures.per_class,
          (each) => [
            typed(each.class),
            figureCell(count(each.rows)),
            figureCell(percent(each.precision)),
            figureCell(percent(each.recall)),
          ],
        ),
      ),
    ),
    more,
    coverageCard(figures),
  ];
}
