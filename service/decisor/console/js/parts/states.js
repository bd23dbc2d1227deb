import { button, fill, h } from "../core/dom.js";
import { inPageTerms } from "./wording.js";

export const loading = (text = "Loading…") => h("p.loading", { role: "status" }, text);

function place({ pointer, line, column }) {
  const parts = [pointer, line && `line ${line}`, column && `column ${column}`].filter(Boolean);
  return parts.length > 0 && h("code", {}, parts.join(", "));
}

/** An error as the server worded it, with a way to try again where that could help. */
export function problem(error, retry) {
  const faults = (error.errors ?? []).filter(({ detail }) => !error.message.includes(detail));
  const isTemporary = (!error.status && !error.code) || error.status >= 500;
  return h(
    "div.problem",
    { role: "alert" },
    h("p", {}, inPageTerms(error.message)),
    faults.length > 0 &&
      h(
        "ul",
        {},
        faults.map((fault) => h("li", {}, place(fault), " ", inPageTerms(fault.detail))),
      ),
    retry && isTemporary && button("Try again", retry),
  );
}

/** Fill `element` with what `make` gives, showing `waiting` meanwhile and the error if it fails. */
export async function show(element, make, waiting = loading(), retry = () => show(element, make)) {
  const turn = (element.turn = Symbol());
  if (waiting) fill(element, waiting);
  element.ariaBusy = "true";
  let content;
  try {
    content = await make();
  } catch (error) {
    content = error.name !== "AbortError" && problem(error, retry);
  }
  if (element.turn !== turn) return;
  fill(element, content);
  element.ariaBusy = "false";
}

/** A new element that shows what `make` gives, once that is ready. */
export function loaded(make) {
  const element = h("div.stack");
  show(element, make);
  return element;
}

/**
 * Like `show`, for long work, with a clock. The signal that `make` is given is aborted by the
 * Cancel button, by newer work in the same element, and by the optional signal `until`.
 */
export async function showWork(element, text, make, until) {
  element.work?.abort();
  const controller = (element.work = new AbortController());
  const clock = h("span.note", { ariaHidden: "true" });
  const started = Date.now();
  const timer = setInterval(
    () => fill(clock, `${Math.round((Date.now() - started) / 1000)} s`),
    1000,
  );
  const waiting = h(
    "div.card.working",
    {},
    h("span", { role: "status" }, text),
    h("progress", { ariaLabel: text }),
    clock,
    button("Cancel", () => controller.abort()),
  );
  const signal = AbortSignal.any([controller.signal, until].filter(Boolean));
  const retry = () => showWork(element, text, make, until);
  const done = show(element, () => make(signal), waiting, retry);
  element.scrollIntoView({ block: "nearest" });
  await done;
  clearInterval(timer);
}

let toastTimer;

export function toast(text) {
  const element = fill(document.getElementById("toast"), h("p", {}, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), 5000);
}
