import { card, h, note, typed } from "../core/dom.js";
import { figure, percent, plural } from "../core/format.js";
import { stringify } from "../core/json.js";
import { chart } from "./chart.js";
import { figureCell, table } from "./table.js";

function calibrationCard({ calibration, rows: total }) {
  const { class: label, error, bins } = calibration;
  const points = bins.map(({ rows, probability, observed }) => ({
    x: probability,
    y: observed,
    radius: 2 + 7 * Math.sqrt(rows / total),
    title: `${plural(rows, "row")}: said ${percent(probability)}, true for ${percent(observed)}`,
  }));
  return card(
    "Calibration",
    note(
      "The probability that the model gives to ",
      label === null ? "its likeliest class" : typed(label),
      `, against how often that is the true class. On average they differ by ${percent(error)}.`,
    ),
    chart({
      label: `Calibration. ${points.map(({ title }) => title).join(". ")}`,
      xTitle: "Probability given",
      yTitle: "Share that was true",
      series: [{ name: "The model (a larger dot has more rows)", points }],
      diagonal: "Perfect",
    }),
  );
}

function thresholdsCard({ thresholds, positive_class }) {
  const names = { recall: "Recall", precision: "Precision", flagged: "Flagged" };
  const series = Object.entries(names).map(([key, name]) => ({
    name,
    points: thresholds
      .filter((row) => row[key] !== null)
      .map(({ threshold: x, [key]: y }) => ({ x, y, title: `${name} ${percent(y)} at ${x}` })),
  }));
  return card(
    "Thresholds",
    note(
      "What happens if each row is flagged whose probability of ",
      typed(positive_class),
      " is above a threshold.",
    ),
    chart({
      label: "Recall, precision and the share flagged at each threshold, as in the next table",
      xTitle: "Threshold",
      yTitle: "Share",
      series,
    }),
  );
}

function thresholdTable({ thresholds }) {
  const headings = ["Threshold", "Flagged", "Precision", "Recall", "Average loss", "Loss to use"];
  const cells = (row) => [
    figure(row.threshold),
    [row.flagged, row.precision, row.recall].map((share) => figureCell(percent(share))),
    figureCell(figure(row.average_loss)),
    h("code.unbroken", {}, stringify(row.loss)),
  ];
  return h(
    "details.card",
    {},
    h("summary", {}, "Each threshold, with the loss that selects it"),
    table("Thresholds", headings, thresholds, (row) => cells(row).flat()),
  );
}

/** The charts for a model that gives probabilities. */
export function probabilityCards(figures) {
  const hasThresholds = figures.thresholds.length > 0;
  return (
    figures.calibration && [
      h("div.columns", {}, calibrationCard(figures), hasThresholds && thresholdsCard(figures)),
      hasThresholds && thresholdTable(figures),
    ]
  );
}
