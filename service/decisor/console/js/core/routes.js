/** Pages live in the URL's fragment: #/fit, #/new, #/import, #/models/{name}/{tab}?version=n. */
export function currentRoute() {
  const [path, query] = location.hash.slice(2).split("?");
  const [page, name, tab] = path.split("/");
  return { page, name, tab, version: new URLSearchParams(query).get("version") };
}

export const modelLink = (name, tab = "explore", version = null) =>
  `#/models/${name}/${tab}${version ? `?version=${version}` : ""}`;

/** Have the list of models read again. If a `link` is given, load that page anew. */
export function modelsChanged(link) {
  if (link && link !== location.hash) history.pushState(null, "", link);
  dispatchEvent(new CustomEvent("modelschanged", { detail: { reload: Boolean(link) } }));
}

/** After a change, show the model's live version, unless the user has gone to another page. */
export function showLive(name) {
  const route = currentRoute();
  modelsChanged(route.name === name ? modelLink(name, route.tab) : null);
}
