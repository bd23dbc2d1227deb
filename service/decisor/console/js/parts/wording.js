import { button, h } from "../core/dom.js";

// Quoted text is the user's own and stays as it is. The rest are the ways to name an option.
const TERMS = new RegExp(
  [
    /(?<!\w)(?:'[^']*'|"[^"]*")/,
    /`(?<quoted>[a-z_.]+)`/,
    /^\/?(?<leading>[a-z_]+)(?=: )/,
    /(?<verb>\b[Ss]e(?:nd|t) )?\b(?<name>[a-z_]+)=(?<value>[\w-]*)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

// The Fit page's labels for the options that the notes of a fit give advice on.
export const FIT_LABELS = new Map([
  ["types", "Columns"],
  ["group", "Group column"],
  ["time", "Time column"],
  ["seconds", "Seconds to compare for"],
  ["outliers", "Share of outliers"],
  ["scale", "Scale"],
  ["header", "Header"],
  ["decimal", "Decimal mark"],
  ["encoding", "Encoding"],
  ["sheet", "Sheet"],
  ["footer", "Footer"],
]);

/** The control for an option of the API: one of that `name`, or with it in `data-options`. */
function controlFor(option) {
  const found = document.querySelectorAll(`main :is([name="${option}"], [data-options~="${option}"])`);
  return [...found].find((control) => !control.closest("[hidden]"));
}

/** The control's label, as a link that brings the control into view. */
function linkTo(control) {
  const label = control.labels?.[0]?.textContent ?? control.ariaLabel;
  function reveal() {
    const folded = control.closest("details");
    if (folded) folded.open = true;
    control.focus();
  }
  return button(label, reveal, "link in-text");
}

/** What to call an option, or nothing if the console has no control for it. */
function nameOf(option, isAboutFit) {
  const control = controlFor(option);
  if (control) return linkTo(control);
  const label = isAboutFit && FIT_LABELS.get(option);
  return label && [label, " on the ", h("a", { href: "#/fit" }, "Fit page")];
}

function reworded(match, previous, isAboutFit) {
  const { quoted, leading, verb, name, value } = match.groups;
  const option = quoted ?? leading ?? name;
  const label = option && nameOf(option, isAboutFit);
  if (!label) return quoted ? h("code", {}, quoted) : match[0];
  if (!value) return [verb, label];
  if (verb) return [verb.replace("nd", "t"), label, ` to ${value}`];
  return previous?.groups.name === name ? value : [label, ` set to ${value}`];
}

/**
 * A message of the server, in which each option that has a control here is named by its label.
 * One that `isAboutFit` may be read on another page, and then it points to the Fit page's controls.
 */
export function inPageTerms(text, isAboutFit = false) {
  const matches = [...text.matchAll(TERMS)];
  const end = (match) => (match ? match.index + match[0].length : 0);
  return [
    matches.map((match, at) => [
      text.slice(end(matches[at - 1]), match.index),
      reworded(match, matches[at - 1], isAboutFit),
    ]),
    text.slice(end(matches.at(-1))),
  ];
}
