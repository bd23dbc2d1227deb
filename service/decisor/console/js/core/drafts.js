import { parse, stringify } from "./json.js";

// Services under different prefixes of one host must not share drafts.
const PREFIX = `decisor draft ${location.pathname} `;
// The drafts that the browser had no room for. They last until the page is left.
const overflow = new Map();

/**
 * Input that is not saved yet. Its `value` is JSON data, or null if there is none. It is kept for
 * as long as the browser tab is open, so it survives a reload and a visit to any other page.
 */
export function draft(name) {
  const key = PREFIX + name;
  return {
    get value() {
      return parse(overflow.get(key) ?? sessionStorage.getItem(key) ?? "null");
    },
    set value(value) {
      overflow.delete(key);
      sessionStorage.removeItem(key);
      if (value == null) return;
      try {
        sessionStorage.setItem(key, stringify(value));
      } catch {
        overflow.set(key, stringify(value));
      }
    },
  };
}

/** The draft of one `part` of a model's page. It is shared by all versions of the model. */
export const modelDraft = (name, part) => draft(`models/${name}/${part}`);

const draftNames = () =>
  [...Object.keys(sessionStorage), ...overflow.keys()]
    .filter((key) => key.startsWith(PREFIX))
    .map((key) => key.slice(PREFIX.length));

/** Discard the drafts of one model, or with no name, every draft. */
export function discardDrafts(model) {
  for (const name of draftNames()) {
    if (!model || name.startsWith(`models/${model}/`)) draft(name).value = null;
  }
}

/** Whether a document has been typed and not saved. Other drafts are quick to make again. */
export const hasUnsavedDocument = () => draftNames().some((name) => name.endsWith("/document"));

/** Have the browser ask before the tab closes on an unsaved document, but not for our own links. */
export function warnBeforeLosingDrafts() {
  let isOwnLink = false;
  addEventListener("click", ({ target }) => (isOwnLink = Boolean(target.closest("a[data-own]"))));
  addEventListener("beforeunload", (event) => {
    if (overflow.size || (hasUnsavedDocument() && !isOwnLink)) event.preventDefault();
    isOwnLink = false;
  });
}

/**
 * Keep what the user enters in the named controls of `form` in `store.value`, and put back what is
 * there already. A control that is at its default is not kept, so it follows a new default.
 */
export function keepFields(form, store) {
  const property = (control) => (control.type === "checkbox" ? "checked" : "value");
  const kept = new Map(store.value);
  for (const control of form.elements) {
    if (!kept.has(control.name)) continue;
    const value = kept.get(control.name);
    const isGone = control.options && ![...control.options].some((each) => each.value === value);
    if (!isGone) control[property(control)] = value;
  }
  form.addEventListener("input", ({ target }) => {
    if (!target.name) return;
    const entries = new Map(store.value).set(target.name, target[property(target)]);
    const byDefault = target.type === "checkbox" ? target.defaultChecked : target.defaultValue;
    if (entries.get(target.name) === byDefault) entries.delete(target.name);
    store.value = [...entries];
  });
}
