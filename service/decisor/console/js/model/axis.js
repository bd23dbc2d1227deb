/** The value at a place on a plot's axis. A place runs from 0 at one end to 1 at the other. */
export function valueAt({ range, categories }, place) {
  if (categories)
    return categories[Math.min(categories.length - 1, Math.floor(place * categories.length))];
  const [low, high] = range;
  const value = low + place * (high - low);
  // Round to the precision of about one pixel.
  const lastDigit = Math.floor(Math.log10((high - low) / 400));
  const digits = Math.floor(Math.log10(Math.abs(value))) - lastDigit + 1;
  return digits < 1 ? 0 : Number(value.toPrecision(Math.min(17, digits)));
}

export function placeOf({ range, categories }, value) {
  if (value == null) return NaN;
  if (categories) return (categories.indexOf(value) + 0.5) / categories.length;
  return (value - range[0]) / (range[1] - range[0]);
}

/** How far an arrow key moves. */
export const stride = ({ categories }) => 1 / (categories?.length ?? 40);

/** The range `factor` times as wide, around `place`. */
export function zoomed(axis, factor, place) {
  if (!axis?.range) return undefined;
  const [low, high] = axis.range;
  const centre = low + place * (high - low);
  return [-1, 1].map((side) => centre + (side * (high - low) * factor) / 2);
}
