import { h, listed, note, typed } from "../core/dom.js";
import { count, figure, plural } from "../core/format.js";
import { figureCell, table } from "../parts/table.js";

/** The value that filled a gap. A classify key is not told it. */
function usedValue(value) {
  if (value == null) return "the model's own value";
  return typed(typeof value === "number" ? figure(value) : value);
}

/** Which of one sample's missing values the model filled in, if any. */
export const filledNote = ({ filled = [] }) =>
  filled.length > 0 &&
  note(
    "Missing, and filled in: ",
    listed(filled, ({ feature, value }) => [typed(feature), " with ", usedValue(value)]),
    ".",
  );

/** The values that were filled in and the lines that were skipped in a file, or null if none. */
export function fileAdjustments({ filled = [], skipped = [] }) {
  if (!filled.length && !skipped.length) return null;
  const byFeature = [...Map.groupBy(filled, ({ feature }) => feature)];
  return h(
    "div.stack",
    {},
    filled.length > 0 &&
      table("Filled values", ["Feature", "Filled with", "Rows"], byFeature, ([feature, gaps]) => [
        typed(feature),
        usedValue(gaps[0].value),
        figureCell(count(gaps.length)),
      ]),
    skipped.length > 0 &&
      note(
        `${plural(skipped.length, "line")} of the file got no answer: `,
        listed(skipped, ({ line, reason }) => `line ${line} (${reason})`),
        ".",
      ),
  );
}
