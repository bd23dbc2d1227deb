import { button, card, h } from "../core/dom.js";
import { liveVersion, newestVersion } from "../core/live.js";
import { modelsChanged } from "../core/routes.js";
import { write } from "../core/write.js";
import { outline } from "../model/stored.js";
import { confirmed } from "../parts/confirm.js";
import { showWork, toast } from "../parts/states.js";
import { previewTable, upload } from "../parts/upload.js";
import { inPageTerms } from "../parts/wording.js";
import { changesTable } from "./changes.js";
import { fitForm, newEntries } from "./form.js";
import { declaredOptions } from "./options.js";
import { outcome } from "./outcome.js";

const MILLISECONDS_TO_STOP = 1000;

async function mayRefit(live, describe, signal) {
  const [{ document }, planned] = await Promise.all([outline(live), describe(live.name, signal)]);
  const text =
    `The fit is staged, and version ${live.version} stays live until you promote it. It keeps that ` +
    "version's loss, reject rule, priors, resolve, outliers and description, unless you set them.";
  const changes = changesTable(live, document.metadata?.fit?.label, planned);
  return confirmed(`Refit ${live.name}?`, text, "Fit and stage", "primary", changes);
}

/** The server stops a fit whose request is aborted, unless it has stored the model by then. */
async function reportIfStored(name, newestBefore) {
  await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_TO_STOP));
  const newest = await newestVersion(name).catch(() => null);
  if (!newest || newest === newestBefore) return;
  toast(`The fit was stopped too late: version ${newest} of ${name} has been stored`);
  modelsChanged();
}

/** Why a refit cannot keep some settings, with a button that calls `fitWithout(settings)`. */
function cannotInherit({ errors }, fitWithout) {
  const settings = [...new Set(errors.map(({ pointer }) => pointer.split("/")[1]))];
  return h(
    "div.problem",
    { role: "alert" },
    errors.map(({ detail }) => h("p", {}, inPageTerms(detail))),
    h("p", {}, "Nothing was stored. Set a new value under More options, change Model name, or:"),
    button(`Fit without the live version's ${settings.join(" and ")}`, () => fitWithout(settings)),
  );
}

function fitSteps(file, preview, declared, entries) {
  const result = h("div.stack");
  const work = (make) => showWork(result, "Fitting…", make, file.replaced);
  const onProgress = (step) =>
    result.querySelector(".working [role=status]")?.replaceChildren(step);

  async function fit(name, before, fields, signal) {
    const newest = before && (await newestVersion(name));
    const staging = before && { query: { live: false }, keepsLive: true };
    try {
      const request = { method: "POST", route: "/fit", file, fields, signal, onProgress };
      const fitted = await write(name, before, { ...request, ...staging });
      modelsChanged();
      const state = before ? "staged" : "live";
      if (!result.isConnected) toast(`Version ${fitted.version} of ${name} is ${state}`);
      return outcome(fitted, before);
    } catch (error) {
      if (signal.aborted) reportIfStored(name, newest);
      if (error.code !== "cannot_inherit") throw error;
      return cannotInherit(error, (settings) => {
        const cleared = [...fields, ...settings.map((setting) => [setting, "null"])];
        work((next) => fit(name, before, cleared, next));
      });
    }
  }

  const start = (name, fields, describe) =>
    work(async (signal) => {
      const before = await liveVersion(name);
      const mayGo = !before?.version || (await mayRefit(before, describe, signal));
      return mayGo && fit(name, before, fields, signal);
    });

  return [
    card("Your file", previewTable(preview)),
    fitForm({ file, preview, declared, entries }, start),
    result,
  ];
}

export async function fitPage() {
  const declared = await declaredOptions();
  const entries = newEntries();
  return h(
    "div.stack.narrow",
    {},
    h("h1", {}, "Fit from a file"),
    upload("Drop a table with one row per example", (file, preview) =>
      fitSteps(file, preview, declared, entries),
    ),
  );
}
