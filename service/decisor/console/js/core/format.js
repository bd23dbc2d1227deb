export const count = (number) => number.toLocaleString("en");

export const plural = (number, one, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;

/** Four significant digits, but never fewer than the whole part has. */
export function figure(number) {
  if (number == null) return "–";
  const size = Math.abs(Number(number));
  if (size >= 1e12 || (size && size < 1e-4)) return Number(number).toExponential(2);
  return String(size >= 1000 ? Math.round(number) : Number(number.toPrecision(4)));
}

/** A share that is nearly 0 or 1 is never rounded to 0% or 100%. */
export function percent(share) {
  if (share == null) return "–";
  if (share > 0.9995 && share < 1) return ">99.9%";
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${Number((share * 100).toFixed(1))}%`;
}

export const moment = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const words = (identifier) => identifier.replaceAll("_", " ");
