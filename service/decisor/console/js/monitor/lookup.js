import { get, modelPath, Problem } from "../core/api.js";
import { card, field, fill, form, h, note, submit, typed } from "../core/dom.js";
import { moment, percent, words } from "../core/format.js";
import { stringify } from "../core/json.js";
import { modelLink } from "../core/routes.js";
import { reasonTable, shownValue } from "../model/reasons.js";
import { paged } from "../parts/paged.js";
import { figureList, labelText } from "../parts/report.js";
import { bar, figureCell, table } from "../parts/table.js";

const PAGE = 5;
const ROWS = 8;

function probabilityTable({ classes, probabilities }) {
  const pairs = classes.map((label, index) => [label, probabilities[index]]);
  const cells = ([label, share]) => [typed(label), figureCell(percent(share), bar(share))];
  pairs.sort((a, b) => b[1] - a[1]);
  return table("Probabilities", ["Class", "Probability"], pairs, cells, ROWS);
}

function decisionView(name, decision) {
  const { id, time, actor, version, sample, options, label, reason, outcome } = decision;
  const cells = ([feature, value]) => [typed(feature), shownValue(value)];
  return h(
    "article.stack.decision",
    {},
    note(
      typed(id),
      ` was decided ${moment(time)} by `,
      h("a", { href: modelLink(name, "explore", version) }, `version ${version}`),
      ", for ",
      typed(actor),
      Object.keys(options).length > 0 && [", with ", h("code", {}, stringify(options))],
      ".",
    ),
    figureList([
      ["Decision", labelText(label), reason && words(reason)],
      ["Outcome", outcome === null ? "–" : typed(outcome), outcome === null && "not known yet"],
    ]),
    h(
      "div.columns",
      {},
      table("Sample", ["Feature", "Value"], Object.entries(sample), cells, ROWS),
      decision.probabilities && probabilityTable(decision),
    ),
    decision.reasons && reasonTable(decision.reasons),
  );
}

/** Find what the model decided for one id. */
export function lookupCard({ name }) {
  const id = h("input", { required: true, autocapitalize: "off", spellcheck: false });
  const result = h("div", { ariaLive: "polite" });

  const pageFor = (wanted) => async (cursor) => {
    if ([".", ".."].includes(wanted)) {
      const detail = "A browser cannot ask for this id. Use `decisor decisions list`.";
      throw new Problem(400, { detail });
    }
    const path = modelPath(name, `/decisions/${encodeURIComponent(wanted)}`);
    const query = { limit: PAGE, cursor };
    let refusal;
    const { decisions, next } = await get(path, { ...query, include: "reasons" }).catch((error) => {
      // The record is still shown if its reasons are too costly to work out.
      refusal = note(`There are no reasons to show. ${error.message}`);
      return get(path, query);
    });
    return [[decisions.map((decision) => decisionView(name, decision)), refusal], next];
  };

  return card(
    "Look a decision up",
    form(
      () => fill(result, paged("Show earlier decisions", pageFor(id.value))),
      h("div.fields.wide.in-line", {}, field("Decision id", id), h("div", {}, submit("Look up"))),
    ),
    result,
  );
}
