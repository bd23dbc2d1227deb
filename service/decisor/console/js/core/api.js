import { askForKey, storedKey } from "./key.js";
import { parse, stringify } from "./json.js";

/** A refusal from the server, or the failure to reach it (status 0). */
export class Problem extends Error {
  constructor(status, { detail, code, errors = [] }) {
    super(detail);
    Object.assign(this, { status, code, errors });
  }
}

/**
 * Call the service, by a path relative to the page so that any prefix works.
 * A `file` is `{ content, reading }`, the second being the readers' options.
 * In `query`, lists and objects go as JSON text. A 401 asks for a key and tries again.
 */
export async function send(path, options = {}) {
  const { method = "GET", query = {}, json, file, signal } = options;
  const url = new URL(path, document.baseURI);
  for (const [name, value] of Object.entries({ ...file?.reading, ...query })) {
    if (value == null) continue;
    url.searchParams.set(name, typeof value === "object" ? stringify(value) : value);
  }
  const headers = new Headers(options.headers);
  const key = storedKey();
  if (key) headers.set("Authorization", `Bearer ${key}`);
  let body;
  if (file) {
    body = new FormData();
    for (const [name, value] of options.fields ?? []) body.append(name, value);
    body.append("file", file.content);
  } else if (json !== undefined) {
    headers.set("Content-Type", "application/json");
    body = typeof json === "string" ? json : stringify(json);
  }
  const response = await fetch(url, { method, headers, body, signal, cache: "no-store" }).catch(
    (error) => {
      throw signal?.aborted ? error : unreachable(file);
    },
  );
  if (response.ok) return response;
  if (response.status === 401) {
    await askForKey(key);
    return send(path, options);
  }
  const problem = await response.json().catch(() => ({}));
  throw new Problem(response.status, {
    detail: `The server answered ${response.status}.`,
    ...problem,
  });
}

function unreachable(file) {
  const also = file ? " If the file has changed since you chose it, choose it again." : "";
  return new Problem(0, {
    detail: `The server cannot be reached. Check that it is running.${also}`,
  });
}

export const read = async (response) => parse(await response.text());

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
