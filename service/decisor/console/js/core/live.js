import { get, modelPath, readSummary, send } from "./api.js";
import { modelsChanged } from "./routes.js";

const POLL_MILLISECONDS = 5000;

/** What stands for the live version of a model whose versions are all staged. */
const noneLive = (name) => ({ name, version: null, etag: null });

/** The summary of a model's live version with its `etag`. */
export async function liveSummary(name) {
  try {
    return await readSummary(await send(modelPath(name, "/summary")));
  } catch (error) {
    if (error.code === "no_live_version") return noneLive(name);
    throw error;
  }
}

/** The same, or null if there is no such model. */
export const liveVersion = (name) =>
  liveSummary(name).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** The number of the version that was made last, which need not be the live one. */
export const newestVersion = async (name) =>
  (await get(modelPath(name, "/versions"), { limit: 1 })).versions[0].version;

/**
 * Call `onChange(live)` each time that the live version stops being the `known` one, for as long
 * as `element` is on the page. It checks every few seconds, and whenever the user comes back to
 * the window, moves to another tab of the console or makes a change.
 */
export function watchLive(element, known, onChange) {
  const { name } = known;
  let { etag } = known;
  let checks = 0;
  const listening = new AbortController();
  const timer = setInterval(check, POLL_MILLISECONDS);

  async function check() {
    if (!element.isConnected) {
      clearInterval(timer);
      listening.abort();
      return;
    }
    if (document.hidden) return;
    const turn = ++checks;
    // A failed check is not reported, since the user did not ask for it and another will follow.
    const live = await liveVersion(name).catch(() => undefined);
    if (live === undefined || turn !== checks || live?.etag === etag) return;
    etag = live?.etag;
    onChange(live);
    modelsChanged();
  }

  for (const type of ["focus", "visibilitychange", "hashchange", "modelschanged"]) {
    addEventListener(type, check, { signal: listening.signal });
  }
}
