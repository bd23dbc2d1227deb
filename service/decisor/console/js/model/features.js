/**
 * A model's features, each with its `name` and `type`. An admin key also gets the `categories`,
 * and the `fill` that replaces a missing value.
 */
export function featuresOf(model) {
  const categories = new Map(Object.entries(model.categories ?? {}));
  const types = new Map(Object.entries(model.types));
  return model.features.map((name, index) => ({
    name,
    type: types.get(name),
    categories: categories.get(name),
    fill: model.document?.features?.[index].fill,
  }));
}
