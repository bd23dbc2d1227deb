import { accessChanged, askForKey, storedKey } from "./key.js";
import { parse, stringify } from "./json.js";

const NDJSON = "application/x-ndjson";

/** A refusal from the server, or the failure to reach it (status 0). */
export class Problem extends Error {
  constructor(status, { detail, code, errors = [] }) {
    super(detail);
    Object.assign(this, { status, code, errors });
  }
}

/**
 * Call the service, by a path relative to the page so that any prefix works.
 * A `file` is `{ name, content, reading }`, where `reading` holds options such as the delimiter.
 * In `query`, lists and objects go as JSON text. A 401 asks for a key and tries again.
 * `onProgress` is called with each step of a fit.
 */
export async function send(path, options = {}) {
  const { method = "GET", query = {}, json, file, signal, onProgress } = options;
  const url = new URL(path, document.baseURI);
  for (const [name, value] of Object.entries({ ...file?.reading, ...query })) {
    if (value == null) continue;
    url.searchParams.set(name, typeof value === "object" ? stringify(value) : value);
  }
  const headers = new Headers(options.headers);
  const key = storedKey();
  if (key) headers.set("Authorization", `Bearer ${key}`);
  if (onProgress) headers.set("Accept", `${NDJSON}, application/json`);
  let { body } = options; // sent as it is
  if (file) {
    body = new FormData();
    for (const [name, value] of options.fields ?? []) body.append(name, value);
    body.append("file", file.content);
  } else if (json !== undefined) {
    headers.set("Content-Type", "application/json");
    body = typeof json === "string" ? json : stringify(json);
  }
  let response = await fetch(url, { method, headers, body, signal, cache: "no-store" }).catch(
    async (error) => {
      if (signal?.aborted) throw error;
      throw file && !(await isReadable(file)) ? changedOnDisk(file) : unreachable();
    },
  );
  const isStream = response.headers.get("Content-Type") === NDJSON;
  if (isStream) response = await follow(response, onProgress);
  if (response.ok) return response;
  if (response.status === 401) {
    await askForKey(key);
    return send(path, options);
  }
  if (response.status === 403) accessChanged();
  const problem = await response.json().catch(() => ({}));
  throw new Problem(response.status, {
    detail: `The server answered ${response.status}.`,
    ...problem,
  });
}

/** Pass on the steps of a streamed answer, and give the response that its last line stands for. */
async function follow(response, onProgress) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    const { value, done } = await reader.read().catch(cutOff);
    if (done) throw unreachable();
    const lines = (pending + value).split("\n");
    pending = lines.pop();
    for (const { progress, body, ...head } of lines.map((line) => parse(line))) {
      if (body) return new Response(stringify(body), head);
      onProgress(progress);
    }
  }
}

function cutOff(error) {
  throw error.name === "AbortError" ? error : unreachable();
}

/** A browser refuses to read a file that has changed on disk since it was chosen. */
const isReadable = ({ content }) => content.slice(0, 1).arrayBuffer().then(Boolean, () => false);

const changedOnDisk = ({ name }) =>
  new Problem(0, {
    code: "file_changed",
    detail: `${name} has been changed, moved or deleted since you chose it. Choose it again.`,
  });

const unreachable = () =>
  new Problem(0, { detail: "The server cannot be reached. Check that it is running." });

const read = async (response) => parse(await response.text().catch(cutOff));

/** A model's summary, with the `etag` that a later write must match. */
export const readSummary = async (response) => ({
  ...(await read(response)),
  etag: response.headers.get("ETag"),
});

export const get = async (path, query, signal) => read(await send(path, { query, signal }));

export const post = async (path, options) => read(await send(path, { method: "POST", ...options }));

export const modelPath = (name, route = "") => `models/${encodeURIComponent(name)}${route}`;

/** A source of abort signals in which each new one aborts the one before. */
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
