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

function reworded(match, previous) {
  const { quoted, leading, verb, name, value } = match.groups;
  const option = quoted ?? leading ?? name;
  const control = option && controlFor(option);
  if (!control) return quoted ? h("code", {}, quoted) : match[0];
  if (!value) return [verb, linkTo(control)];
  if (verb) return [verb.replace("nd", "t"), linkTo(control), ` to ${value}`];
  return previous?.groups.name === name ? value : [linkTo(control), ` set to ${value}`];
}

/** A message of the server, in which each option that has a control here is named by its label. */
export function inPageTerms(text) {
  const matches = [...text.matchAll(TERMS)];
  const end = (match) => (match ? match.index + match[0].length : 0);
  return [
    matches.map((match, at) => [
      text.slice(end(matches[at - 1]), match.index),
      reworded(match, matches[at - 1]),
    ]),
    text.slice(end(matches.at(-1))),
  ];
}
