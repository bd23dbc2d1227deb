import { get, modelPath } from "../core/api.js";
import { applyPatch, isSame, stringify } from "../core/json.js";
import { liveSummary, newestVersion } from "../core/live.js";
import { showLive } from "../core/routes.js";
import { write } from "../core/write.js";
import { toast } from "../parts/states.js";

/** A version's `document` without its large fields, whose sizes are in `omitted`. */
export const outline = ({ name, version }) => get(`console/${modelPath(name)}`, { version });

/**
 * One version of a model: its summary and, for an admin, its outline. `isLive` and `etag` describe
 * the moment of opening. The page keeps `live` up to date, with null for a deleted model, and
 * announces each change of it as "livechanged" on `events`. With no `version`, it is the live one
 * or, if all are staged, the newest.
 */
export async function openModel(name, version, admin) {
  const live = await liveSummary(name);
  version ??= live.version ?? (await newestVersion(name));
  const summary =
    Number(version) === live.version ? live : await get(modelPath(name, "/summary"), { version });
  const [isLive, events] = [summary.version === live.version, new EventTarget()];
  const { etag } = live;
  return { ...summary, ...(admin && (await outline(summary))), admin, isLive, live, etag, events };
}

/** Whether `document` already has every change in a merge patch. */
const hasPatch = (document, patch) => isSame(applyPatch(document, patch), document);

/** Save a `draft` as a new version. `patch` is the change, and by default also the request. */
export async function saveDraft(model, draft, patch, request = { method: "PATCH", json: patch }) {
  const sent = stringify(draft.value);
  const isDone = async (live) => live && hasPatch((await outline(live)).document, patch);
  const saved = await write(model.name, model, { ...request, isDone });
  // Whatever was typed while the request was on its way is still unsaved.
  if (stringify(draft.value) === sent) draft.value = null;
  toast(`Version ${saved.version} is live`);
  showLive(model.name);
}
