/** Make an element: `h("p.note", { title }, "text", child)`. Strings always become text nodes. */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  // Children come first, so that a select has its options by the time it is given a value.
  fill(element, children);
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (name === "style") Object.assign(element.style, value);
    else if (name in element) element[name] = value;
    else element.setAttribute(name, value);
  }
  return element;
}

/** Replace an element's content. Lists are flattened; false, null and undefined are left out. */
export function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => child !== false && child != null);
  element.replaceChildren(...shown);
  return element;
}

/** Text from the user, shown exactly. Its spaces stay, and its direction affects nothing else. */
export const typed = (value) => h("bdi", {}, String(value));

export const button = (text, onclick, look = "") =>
  h("button", { type: "button", className: look || undefined, onclick }, text);

export const submit = (text) => h("button.primary", { type: "submit" }, text);

export function form(onsubmit, ...children) {
  const element = h("form", {}, children);
  element.onsubmit = (event) => {
    event.preventDefault();
    onsubmit();
  };
  return element;
}

let fields = 0;

export function field(label, control, hint) {
  control.id = `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div.field",
    {},
    h("label", { htmlFor: control.id }, label),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

export const numberInput = (properties) =>
  h("input", { type: "number", step: "any", ...properties });

/** A field that shows a `share` from 0 to 1 as a percentage. */
export const percentInput = (share) =>
  numberInput({ min: 0, max: 100, required: true, value: Number((100 * share).toPrecision(12)) });

/** A select whose value is an index into `texts`. */
export const choice = (texts, selectedIndex, properties) =>
  h(
    "select",
    { selectedIndex, ...properties },
    texts.map((text, value) => h("option", { value }, String(text))),
  );

export const card = (title, ...children) =>
  h("section.card", { ariaLabel: title }, h("h2", {}, title), children);

export const note = (...children) => h("p.note", {}, children);

const MOST_LISTED = 10;

/** The first few `items`, each made by `make`, with commas between them. */
export const listed = (items, make) => [
  items.slice(0, MOST_LISTED).map((item, index) => [index ? ", " : "", make(item)]),
  items.length > MOST_LISTED && ` and ${items.length - MOST_LISTED} more`,
];

export const codes = (names) => listed(names, (name) => h("code", {}, name));

/** Text in which the parts between backticks are shown as code. */
export const withCode = (text) =>
  text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
