import { card, note, typed } from "../core/dom.js";
import { percent } from "../core/format.js";
import { bar, figureCell, table } from "./table.js";

const cells = ({ feature, importance }) => [
  typed(feature),
  figureCell(percent(importance), bar(importance)),
];

export const importanceCard = ({ importance }) =>
  importance?.length > 1 &&
  card(
    "Importance",
    note("Each feature's share of what held-out rows lose when its values are shuffled."),
    table("Importance", ["Feature", "Importance"], importance, cells, 10),
  );
