import { button, card, h } from "../core/dom.js";
import { liveVersion } from "../core/live.js";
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

async function mayReplace(live, describe, signal) {
  const [{ document }, planned] = await Promise.all([outline(live), describe(live.name, signal)]);
  const text =
    `The fit goes live in place of version ${live.version}, and you can roll back. It keeps that ` +
    "version's loss, reject rule, priors, resolve, outliers and description, unless you set them.";
  const changes = changesTable(live, document.metadata?.fit?.label, planned);
  return confirmed(`Replace ${live.name}?`, text, "Fit and replace", "primary", changes);
}

/** The server stops a fit whose request is aborted, unless it has stored the model by then. */
async function reportIfStored(name, before) {
  await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_TO_STOP));
  const live = await liveVersion(name).catch(() => null);
  if (!live || live.etag === before?.etag) return;
  toast(`The fit was stopped too late: version ${live.version} of ${name} is live`);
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
    try {
      const request = { method: "POST", route: "/fit", file, fields, signal, onProgress };
      const fitted = await write(name, before, request);
      modelsChanged();
      if (!result.isConnected) toast(`Version ${fitted.version} of ${name} is live`);
      return outcome(fitted);
    } catch (error) {
      if (signal.aborted) reportIfStored(name, before);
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
      const mayGo = !before || (await mayReplace(before, describe, signal));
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
