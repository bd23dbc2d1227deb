import { modelPath, Problem, readSummary, send } from "./api.js";
import { liveVersion } from "./live.js";
import { modelsChanged } from "./routes.js";

const UNKNOWN =
  "The server's answer did not arrive, so the change may or may not have been made. " +
  "Look at the model's events before you try again.";

/**
 * Change the model called `name`, provided that its live version is still `before`, or with
 * `before` null, that it does not exist. Every write of the console goes through here.
 *
 * A write can succeed although its answer never arrives. Repeating it then gives a 412, and
 * browsers repeat some requests unasked. So after either failure the model is read again, and the
 * write counts as a success if `isDone(live)` finds the change in it. That cannot tell whether a
 * write that `keepsLive`, such as a staged fit, was made.
 */
export async function write(name, before, { route, isDone, keepsLive, ...request }) {
  const headers = before ? { "If-Match": before.etag ?? "*" } : { "If-None-Match": "*" };
  try {
    const response = await send(modelPath(name, route), { ...request, headers });
    if (response.status === 204) return null;
    return await readSummary(response);
  } catch (error) {
    if (error.status !== 412 && !isAnswerLost(error)) throw error;
    if (keepsLive && error.status !== 412) throw new Problem(error.status, { detail: UNKNOWN });
    let live;
    try {
      live = await liveVersion(name);
      if (live?.etag !== before?.etag && (await isDone?.(live))) return live;
    } catch {
      // The server is still out of reach, which the message below says.
    }
    modelsChanged();
    const detail =
      error.status === 412 ? conflict(name, before, live) : uncertainty(name, before, live);
    throw new Problem(error.status, { detail });
  }
}

/** The service's own errors have a `code`. One without comes from the network or from a proxy. */
const isAnswerLost = ({ status, code }) => !code && (status === 0 || status >= 500);

function state(live) {
  if (!live) return "It has been deleted";
  return live.version ? `Version ${live.version} is live now` : "No version is live";
}

function conflict(name, before, live) {
  if (!before) return `There is already a model called ${name}. Choose another name.`;
  const change = before.version ? `is no longer at version ${before.version}` : "has changed";
  return (
    `${name} ${change}, so this request was refused. ` +
    (live === undefined ? "" : `${state(live)}. `) +
    "Look at what changed before you try again."
  );
}

function uncertainty(name, before, live) {
  const start = "The server's answer did not arrive";
  if (live === undefined) {
    return (
      `${start}, so the change may or may not have been made. ` +
      "It is safe to try again, because it cannot be made twice."
    );
  }
  if (live?.etag === before?.etag) {
    return `${start}, and the change has not been made so far. It is safe to try again.`;
  }
  return (
    `${start}, but ${name} has changed. ${state(live)}, which may be your change. ` +
    "Look at the model before you try again."
  );
}
