import { listed, typed } from "../core/dom.js";
import { figure, percent } from "../core/format.js";

const REASONS = {
  ambiguous: "Several classes claim it",
  unclaimed: "No class claims it",
  tie: "It lies on a boundary",
  outlier: "Rejected: it is unlike the rows that the model knows",
  missing_value: "A value is missing, and the model has nothing to fill it with",
  unknown_category: "The model does not know one of its categories",
  invalid_value: "One of its values cannot be read",
  out_of_range: "The model's arithmetic overflows or is undefined here",
};

/** Which limit a `low_confidence` row passed. A classify key is not told the limits. */
function rejection({ score, scores: [scores], probabilities }, reject = {}) {
  const highest = Math.max(...probabilities[0]);
  const risk = score === "risk" ? Math.min(...scores) : 1 - highest;
  const aboutProbability = `the highest probability is ${percent(highest)}`;
  const aboutRisk = `the least risk (expected loss) is ${figure(risk)}`;
  const passed = [
    highest < reject.min_probability &&
      `${aboutProbability}, below the limit of ${percent(reject.min_probability)}`,
    risk > reject.cost && `${aboutRisk}, above the limit of ${figure(reject.cost)}`,
  ].filter(Boolean);
  return passed.length
    ? `Rejected: ${passed.join(", and ")}`
    : `Rejected by the model's limit on probability or risk: ${aboutProbability}, and ${aboutRisk}`;
}

/** Why one sample is undecided. `reject` is the rule in force, and `empty` lists empty fields. */
export function whyUndecided(classified, { reject, empty, types }) {
  const [{ reason, candidates, feature }] = classified.undecided;
  if (reason === "low_confidence") return [rejection(classified, reject), "."];
  if (reason === "outlier" && feature && types?.[feature] === "text") {
    return ["The model knows no word in ", typed(feature), "."];
  }
  return [
    REASONS[reason],
    ["ambiguous", "tie"].includes(reason) && [": ", listed(candidates, typed)],
    feature != null && reason !== "missing_value" && [": see ", typed(feature)],
    reason === "missing_value" && [". Empty fields: ", listed(empty, typed)],
    ".",
  ];
}
