/**
 * A model's features, each with its `name` and `type`. An admin key also gets the `categories`,
 * the `unit` and the `fill` for a missing value. A plot can lay out those that have `hasAxis`.
 */
export function featuresOf(model) {
  const categories = new Map(Object.entries(model.categories ?? {}));
  const types = new Map(Object.entries(model.types));
  const lengths = new Map(Object.entries(model.lengths ?? {}));
  const wide = new Set(Object.keys(model.target_encoded ?? {}));
  return model.features.map((name, index) => ({
    name,
    type: types.get(name),
    categories: wide.has(name) ? undefined : categories.get(name),
    length: lengths.get(name),
    hasAxis: ["number", "category"].includes(types.get(name)) && !wide.has(name),
    fill: model.document?.features?.[index].fill,
    unit: model.document?.features?.[index].unit,
  }));
}

export const hasText = (model) => Object.values(model.types).includes("text");
