import { get, modelPath, read, send } from "../core/api.js";
import { modelLink, modelsChanged } from "../core/routes.js";
import { toast } from "../parts/states.js";

/**
 * One version of a model: its summary, and for an admin its `document` less the large fields
 * named in `omitted`. `etag` is the live version's, and guards every change.
 */
export async function openModel(name, version, admin) {
  const response = await send(modelPath(name, "/summary"));
  const live = await read(response);
  const isLive = !version || Number(version) === live.version;
  const summary = isLive ? live : await get(modelPath(name, "/summary"), { version });
  const outline = admin && (await get(`console/${modelPath(name)}`, { version: summary.version }));
  const etag = response.headers.get("ETag");
  return { ...summary, ...outline, admin, isLive, liveVersion: live.version, etag };
}

/** Write, unless someone else has written since the model was opened. */
export async function change(model, method, route, json) {
  try {
    const headers = { "If-Match": model.etag };
    return await send(modelPath(model.name, route), { method, json, headers });
  } catch (error) {
    if (error.status === 412) {
      error.message =
        `Nothing was changed, because ${model.name} is no longer at version ` +
        `${model.liveVersion}. Copy what you want to keep, then reload the page.`;
    }
    throw error;
  }
}

/** Make a new version, and show it on `tab`. */
export async function save(model, tab, method, route, json) {
  const { version } = await read(await change(model, method, route, json));
  toast(`Version ${version} is live`);
  modelsChanged(modelLink(model.name, tab));
}
