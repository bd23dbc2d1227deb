/**
 * A model's features, each with its `name` and `type`. An admin key also gets the `categories`,
 * and the `fill` that replaces a missing value. A plot can lay out those that `hasAxis`.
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
  }));
}

export const hasText = (model) => Object.values(model.types).includes("text");
