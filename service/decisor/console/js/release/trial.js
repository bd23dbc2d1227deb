import { get, modelPath } from "../core/api.js";
import { button, card, field, form, h, note, percentInput, submit } from "../core/dom.js";
import { count, moment, percent } from "../core/format.js";
import { write } from "../core/write.js";
import { confirmed } from "../parts/confirm.js";
import { figureList, labelText } from "../parts/report.js";
import { show, toast } from "../parts/states.js";
import { bar, figureCell, table } from "../parts/table.js";

const runningTrial = (name) =>
  get(modelPath(name, "/traffic")).catch((error) => {
    if (error.code !== "no_trial") throw error;
    return null;
  });

function description({ candidate, share, shadow, started_at }) {
  const roles = [
    share > 0 && `answers ${percent(share)} of the requests`,
    shadow && `scores ${share > 0 ? "the others" : "every request"} as a shadow`,
  ].filter(Boolean);
  const role = roles.join(" and ") || "gets no requests";
  return h("p", {}, `Version ${candidate} ${role}. The counts began ${moment(started_at)}.`);
}

function results(trial) {
  const cells = ({ live, candidate, rows }) => [
    labelText(live),
    [labelText(candidate), live !== candidate && [" ", h("span.badge", {}, "differs")]],
    figureCell(count(rows)),
    figureCell(percent(rows / trial.rows), bar(rows / trial.rows)),
  ];
  const headings = [`Live (${trial.live})`, `Version ${trial.candidate}`, "Rows", "Share"];
  return [
    figureList([
      ["Rows compared", count(trial.rows)],
      ["Agreement", percent(trial.agreement)],
      ["Skipped", count(trial.skipped), "the server was busy"],
      ["Failed", count(trial.failed), "only one could score them"],
    ]),
    trial.rows
      ? table("Labels in the trial", headings, trial.table, cells, 10)
      : note("Only requests that name no version take part. The console's own always name one."),
  ];
}

/** The form that starts a trial, or changes the running `trial`. `onSubmit` gets the request. */
function settingsForm(trial, candidates, onSubmit) {
  const options = (trial ? [trial.candidate] : candidates).map((value) =>
    h("option", { value }, `Version ${value}`),
  );
  const candidate = h("select", {}, options);
  const share = percentInput(trial?.share ?? 0);
  const shadow = h("input", { type: "checkbox", checked: trial?.shadow ?? true });
  const read = () => ({
    candidate: Number(candidate.value),
    share: share.valueAsNumber / 100,
    shadow: shadow.checked,
  });
  return form(
    () => onSubmit(read()),
    h(
      "div.fields.wide",
      {},
      field("Candidate", candidate),
      field("Canary share (%)", share, "These requests get the candidate's answer."),
    ),
    h("label.check", {}, shadow, "Shadow: also score the other requests, after their answers"),
    h("div.actions", {}, submit(trial ? "Change the trial" : "Start the trial")),
  );
}

/**
 * The model's trial, or the form that starts one with any of the `candidates`, as a card.
 * `promote(version)` makes a version live.
 */
export async function trialCard(model, candidates, promote) {
  const [trouble, body] = [h("div"), h("div.stack")];
  const element = card("Trial", trouble, body);
  const attempt = (act) => show(trouble, act, null);
  const request = (method, json) =>
    write(model.name, model.live, { method, route: "/traffic", json, keepsLive: true });

  async function refresh() {
    await show(body, async () => content(await runningTrial(model.name)), null);
    body.querySelector("button")?.focus({ preventScroll: true });
  }

  async function start(settings) {
    const { candidate, share } = settings;
    const text = `It will answer ${percent(share)} of the requests that name no version.`;
    const question = `Send callers to version ${candidate}?`;
    if (share > 0 && !(await confirmed(question, text, "Send them", "primary"))) return;
    await request("PUT", settings);
    toast(`Version ${candidate} is on trial`);
    await refresh();
  }

  async function end() {
    const text = "The live version will answer every request. The table of labels is not kept.";
    if (!(await confirmed("End the trial?", text, "End it"))) return;
    await request("DELETE");
    toast("The trial has ended");
    await refresh();
  }

  function content(trial) {
    const settings = settingsForm(trial, candidates, (asked) => attempt(() => start(asked)));
    if (!trial) {
      const text = "Try another version on real requests before you promote it.";
      return candidates.length ? [note(text), settings] : note("A trial needs a second version.");
    }
    return [
      description(trial),
      results(trial),
      h(
        "div.actions",
        {},
        button("Refresh", refresh),
        button("Promote the candidate", () => attempt(() => promote(trial.candidate)), "primary"),
        button("End the trial", () => attempt(end)),
      ),
      h("details", {}, h("summary", {}, "Change the share or the shadow"), settings),
    ];
  }

  await show(body, async () => content(await runningTrial(model.name)));
  return element;
}
