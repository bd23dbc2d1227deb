import { h, typed } from "../core/dom.js";
import { figure, percent, words } from "../core/format.js";
import { bar, figureCell, table } from "../parts/table.js";
import { filledNote } from "./adjustments.js";
import { whyUndecided } from "./undecided.js";

const PAGE = 6;
const SCORES = {
  decision: { heading: "Score", sign: -1, why: "It has the highest score." },
  votes: { heading: "Votes", sign: -1, why: "It has the most votes among the nearest examples." },
  distance: { heading: "Distance", sign: 1, why: "Its prototype is the nearest." },
  risk: { heading: "Risk", sign: 1, why: "It has the least risk, or expected loss." },
};

function why(model, score) {
  if (score === "votes" && model.kind === "trees") return "It has the most votes among the trees.";
  const isBySign = score === "decision" && model.rule && model.rule !== "argmax";
  return isBySign ? "It is the only class with a positive score." : SCORES[score].why;
}

export function headline({ labels: [label], undecided: [open] }) {
  return label === null
    ? `Undecided: ${words(open.reason)}`
    : [typed(label), open && " (best guess)"];
}

function verdict(model, classified, context) {
  const title = h("strong", {}, headline(classified));
  return classified.undecided.length
    ? h("div.verdict.undecided", {}, title, whyUndecided(classified, context))
    : h("div.verdict", {}, title, why(model, classified.score ?? "distance"));
}

function scoreTable({ classes, score, scores: [scores], probabilities }, colours) {
  const { heading, sign } = SCORES[score];
  const rank = (index) => (scores[index] === null ? Number.MAX_VALUE : sign * scores[index]);
  const order = classes.map((_, index) => index);
  if (order.length > PAGE) order.sort((a, b) => rank(a) - rank(b));
  const shares = probabilities?.[0];
  return table(
    "Scores",
    ["Class", heading, ...(shares ? ["Probability"] : [])],
    order,
    (index) => [
      [
        colours[index] && h("span.swatch", { style: { background: colours[index] } }),
        typed(classes[index]),
      ],
      figureCell(figure(scores[index])),
      ...(shares ? [figureCell(percent(shares[index]), bar(shares[index]))] : []),
    ],
    PAGE,
  );
}

/** The label of one classified sample, and its scores. */
export const answer = (model, classified, context) => [
  verdict(model, classified, context),
  filledNote(classified),
  classified.scores?.[0].some((score) => score !== null) && scoreTable(classified, context.colours),
];
