import { h, note, typed } from "../core/dom.js";
import { count, figure } from "../core/format.js";
import { bar, figureCell, table } from "../parts/table.js";

/** A cell of a sample. */
export function shownValue(value) {
  if (value === null) return h("em", {}, "missing");
  return Array.isArray(value) ? `${count(value.length)} numbers` : typed(value);
}

/** One row's `reasons`. */
export function reasonTable(reasons) {
  if (!reasons.length) return note("No value favours this answer more than a typical one would.");
  return table("Reasons", ["Reason", "Value", "Effect"], reasons, ({ feature, value, effect }) => [
    typed(feature),
    shownValue(value),
    figureCell(figure(effect), bar(effect / reasons[0].effect)),
  ]);
}

/** A text with marks on the words that counted. Spans are in code points. */
function markedText(text, reasons) {
  const characters = [...text];
  const parts = [];
  let done = 0;
  for (const [start, end] of reasons.flatMap(({ spans }) => spans).sort((a, b) => a[0] - b[0])) {
    parts.push(characters.slice(done, start).join(""));
    parts.push(h("mark", {}, characters.slice(start, end).join("")));
    done = end;
  }
  return h("p.marked", {}, h("bdi", {}, parts, characters.slice(done).join("")));
}

/** The reasons of one classified sample. `sent` maps its features' names to their values. */
export function reasonsFor({ reasons: [reasons] = [], labels: [label] }, sent) {
  if (!reasons || (label === null && !reasons.length)) return null;
  const words = Map.groupBy(
    reasons.filter(({ spans }) => spans),
    ({ feature }) => feature,
  );
  return [[...words].map(([name, own]) => markedText(sent.get(name), own)), reasonTable(reasons)];
}
