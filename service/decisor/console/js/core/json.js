/** JSON in which integers past 2^53, such as ids used as classes, keep every digit. */
export const parse = (text) =>
  JSON.parse(text, (key, value, context) =>
    Math.abs(value) > Number.MAX_SAFE_INTEGER && /^-?\d+$/.test(context?.source)
      ? BigInt(context.source)
      : value,
  );

export const stringify = (data) =>
  JSON.stringify(data, (key, value) =>
    typeof value === "bigint" ? JSON.rawJSON(String(value)) : value,
  );

const isNested = (value) => typeof value === "object" && value !== null;
const isObject = (value) => isNested(value) && !Array.isArray(value);

/** Indented JSON, in which a flat list or a short flat object stays on one line. */
export function pretty(value, indent = "") {
  if (!isNested(value)) return stringify(value);
  const inner = `${indent}  `;
  const [open, close] = isObject(value) ? "{}" : "[]";
  const items = Object.entries(value).map(
    ([key, item]) => (isObject(value) ? `${stringify(key)}: ` : "") + pretty(item, inner),
  );
  const line = open + items.join(", ") + close;
  const isFlat = !Object.values(value).some(isNested);
  if (indent && isFlat && (line.length < 120 || !isObject(value))) return line;
  return `${open}\n${inner}${items.join(`,\n${inner}`)}\n${indent}${close}`;
}

/** The RFC 7396 merge patch that turns `before` into `after`. */
export function mergePatch(before, after) {
  if (!isObject(before) || !isObject(after)) return after;
  const [old, now] = [before, after].map((object) => new Map(Object.entries(object)));
  const keys = [...new Set([...old.keys(), ...now.keys()])];
  return Object.fromEntries(
    keys
      .filter((key) => stringify(old.get(key)) !== stringify(now.get(key)))
      .map((key) => [key, now.has(key) ? mergePatch(old.get(key), now.get(key)) : null]),
  );
}

/** `target` with a merge patch applied. */
export function applyPatch(target, patch) {
  if (!isObject(patch)) return patch;
  const merged = new Map(isObject(target) ? Object.entries(target) : []);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, applyPatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** Whether two JSON values are equal, whatever the order of their keys. */
export function isSame(first, second) {
  if (!isNested(first) || !isNested(second)) return first === second;
  const keys = Object.keys(first);
  return (
    isObject(first) === isObject(second) &&
    keys.length === Object.keys(second).length &&
    keys.every((key) => isSame(first[key], second[key]))
  );
}
