/** Why a row is undecided, in words. */
export const REASONS = {
  ambiguous: "Several classes claim it",
  unclaimed: "No class claims it",
  tie: "It lies on a boundary",
  low_confidence: "Rejected: no class is certain enough",
  outlier: "Rejected: it is too far from every class",
  missing_value: "A value is missing, and the model has nothing to fill it with",
  unknown_category: "The model does not know one of its categories",
  out_of_range: "The model's arithmetic overflows or is undefined here",
};
