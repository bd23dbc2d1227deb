import { h, listed, typed } from "../core/dom.js";
import { table } from "../parts/table.js";

const NOT_FEATURES = ["label", "id", "ignore"];

/** The names that are new in `after`, and those that are gone from it. */
export function difference(before, after) {
  const missingFrom = (others, names) => {
    const known = new Set(others.map(String));
    return names.filter((name) => !known.has(String(name)));
  };
  const parts = [
    ["New: ", missingFrom(before, after)],
    ["Gone: ", missingFrom(after, before)],
  ].filter(([, names]) => names.length);
  if (!parts.length) return "The same";
  return parts.map(([verb, names]) => h("p", {}, h("strong", {}, verb), listed(names, typed)));
}

/**
 * What a refit changes for the callers of the `live` version, whose label column was `liveLabel`.
 * `planned` is the server's description of the columns, under the options of the fit.
 */
export function changesTable(live, liveLabel, planned) {
  const features = planned.columns
    .filter(({ type, left_out }) => !left_out && !NOT_FEATURES.includes(type))
    .map(({ name }) => name);
  const label =
    liveLabel === planned.label
      ? "The same"
      : [h("strong", {}, typed(planned.label)), liveLabel != null && [", was ", typed(liveLabel)]];
  const rows = [
    ["Label column", label],
    ["Classes", difference(live.classes, planned.classes ?? [])],
    ["Features", difference(live.features, features)],
  ];
  return table("What will change", ["", `Against version ${live.version}`], rows, (row) => row);
}
