import { get, modelPath } from "../core/api.js";
import { card, h, note } from "../core/dom.js";
import { plural } from "../core/format.js";
import { stringify } from "../core/json.js";
import { fitReport } from "../fit/outcome.js";
import { loaded } from "../parts/states.js";
import { table } from "../parts/table.js";
import { comparisonCard, fileComparison } from "../release/comparison.js";

function optionsCard({ method, rows, options, data_digest }) {
  const entries = [...Object.entries(options), ["digest of the data", data_digest]];
  const text = (value) => (typeof value === "string" ? value : stringify(value));
  return card(
    "How it was fitted",
    note(`By ${method}, to ${plural(rows, "row")}.`),
    table("Options", ["Option", "Value"], entries, ([name, value]) => [
      name,
      h("code", {}, text(value)),
    ]),
  );
}

/** The report that was stored with the version when it was fitted, beside the live one's. */
export const reportTab = ({ name, version, isLive, live }) =>
  h(
    "div.stack.narrow",
    {},
    !isLive && live?.version && comparisonCard(live, version, fileComparison(live, version)),
    loaded(async () => {
      try {
        const stored = await get(modelPath(name, "/report"), { version });
        return [
          !stored.report && note("This version was fitted without cross-validation."),
          fitReport(stored),
          stored.options && optionsCard(stored),
        ];
      } catch (error) {
        if (error.code !== "no_report") throw error;
        return card("No report", h("p", {}, error.message));
      }
    }),
  );
