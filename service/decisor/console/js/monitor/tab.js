import { get, modelPath } from "../core/api.js";
import { card, field, form, h, listed, note, submit, typed } from "../core/dom.js";
import { count, percent } from "../core/format.js";
import { figureList, report } from "../parts/report.js";
import { show } from "../parts/states.js";
import { inPageTerms } from "../parts/wording.js";
import { charts, undecidedShare } from "./charts.js";
import { lookupCard } from "./lookup.js";
import { outcomesCard } from "./outcomes.js";
import { recordingCard } from "./recording.js";

const DAYS_AT_FIRST = 90;

function daysAfter(date, days) {
  const moved = new Date(date);
  moved.setUTCDate(moved.getUTCDate() + days);
  return moved.toISOString().slice(0, 10);
}

function totals(monitor) {
  const { rows, versions, performance, drift, notes } = monitor;
  if (!rows) return note("No decisions were recorded in this period.");
  const drifted = drift.filter((each) => each.drifted).map(({ feature }) => feature);
  const likely = performance?.accuracy_interval.map(percent).join(" to ");
  const byVersion = ([version, answered]) => `${count(answered)} by version ${version}`;
  return [
    figureList([
      ["Decisions", count(rows), listed(Object.entries(versions), byVersion)],
      ["Undecided", percent(undecidedShare(monitor))],
      ["With outcomes", count(performance?.rows ?? 0)],
      ["Accuracy", percent(performance?.accuracy), likely && `likely ${likely}`],
    ]),
    drifted.length > 0 && h("p.caution", {}, "Drifted since the fit: ", listed(drifted, typed), "."),
    notes.map((text) => note(inPageTerms(text))),
  ];
}

const fullReport = ({ performance }) =>
  performance &&
  h(
    "details",
    {},
    h("summary", {}, "The full report on the decisions that have outcomes"),
    h("div.stack", {}, report("Against the outcomes", performance)),
  );

/** The record of decisions. It covers all of the model's versions, unless the user names one. */
export function monitorTab(model, onReturn) {
  const date = (value) => h("input", { type: "date", value, max: "9998-12-31" });
  const [since, until] = [date(daysAfter(Date.now(), -DAYS_AT_FIRST)), date("")];
  const version = h("input", { name: "version", placeholder: "all", autocapitalize: "off" });
  const [summary, details] = [h("div.stack"), h("div.stack")];

  function load() {
    const query = {
      since: since.value || null,
      until: until.value ? daysAfter(until.value, 1) : null, // the API leaves `until` out
      version: version.value.trim() || null,
    };
    const answer = get(modelPath(model.name, "/monitor"), query);
    const cards = (monitor) => monitor.rows > 0 && [charts(monitor), fullReport(monitor)];
    show(summary, () => answer.then(totals), undefined, load);
    show(details, () => answer.then(cards, () => null), null);
  }

  onReturn(load);
  load();
  const period = [field("From", since), field("To", until), field("Version or alias", version)];
  return h(
    "div.stack.narrow",
    {},
    recordingCard(model),
    lookupCard(model),
    card(
      "Over time",
      form(load, h("div.fields.in-line", {}, period, h("div", {}, submit("Show")))),
      summary,
    ),
    details,
    outcomesCard(model, load),
  );
}
