import { Problem } from "../core/api.js";
import { button, fill, h } from "../core/dom.js";
import { parse } from "../core/json.js";
import { JsonFault, locate, nearest } from "../core/pointers.js";
import { confirmed } from "./confirm.js";
import { problem } from "./states.js";

export const mayDiscard = () =>
  confirmed("Discard your edit?", "What you typed here will be lost.", "Discard the edit");

/**
 * The fields of a typed document that is to be stored as `modelName`. The server ignores the three
 * that it adds to a download, so they are left out, and another name is refused.
 */
export function parseDocument(text, modelName) {
  const parsed = parse(text);
  if (Array.isArray(parsed) || Object(parsed) !== parsed) {
    refuse("", "A model document is a JSON object, in braces.");
  }
  const { name = modelName, version, created_at, ...fields } = parsed;
  if (name !== modelName) {
    refuse(
      "/name",
      `This does not name or rename a model: the document would be stored as ${modelName}. ` +
        "Remove this field. For a copy under another name, use Write a model and its Model name.",
    );
  }
  return fields;
}

function refuse(pointer, detail) {
  throw new Problem(422, { detail, errors: [{ pointer, detail }] });
}

/** A JSON editor with numbered lines, which marks the lines that an error points at. */
export function editor(text) {
  const input = h("textarea", {
    value: text,
    ariaLabel: "Model document",
    wrap: "off",
    spellcheck: false,
    autocapitalize: "off",
  });
  const numbers = h("pre.numbers", { ariaHidden: "true" });
  const marks = h("div.marks");
  const faults = h("div");

  function renumber() {
    const lines = input.value.split("\n").length;
    input.rows = lines + 1;
    fill(numbers, Array.from({ length: lines }, (_, line) => line + 1).join("\n"));
    fill(marks);
    input.ariaInvalid = "false";
  }

  function report(error, places) {
    const items = places.map(({ offset, pointer, detail }) => {
      const line = input.value.slice(0, offset).split("\n").length;
      const mark = h("div", { style: { top: `${line - 1}lh` } });
      marks.append(mark);
      const go = () => {
        input.setSelectionRange(offset, offset);
        input.focus({ preventScroll: true });
        mark.scrollIntoView({ block: "center" });
      };
      const link = button(`Line ${line}`, go, "link");
      return {
        go,
        element: h("li", {}, link, " ", pointer ? h("code", {}, pointer) : null, " ", detail),
      };
    });
    input.ariaInvalid = String(items.length > 0);
    fill(
      faults,
      items.length
        ? h(
            "div.problem",
            { role: "alert" },
            h("p", {}, "Nothing was saved."),
            h(
              "ul",
              {},
              items.map(({ element }) => element),
            ),
          )
        : problem(error),
    );
    items[0]?.go();
  }

  /** Run `save(text)` if the text is JSON, and show what is wrong if anything is. */
  async function attempt(save) {
    renumber();
    fill(faults);
    let offsets;
    try {
      offsets = locate(input.value);
      await save(input.value);
    } catch (error) {
      report(
        error,
        error instanceof JsonFault
          ? [{ offset: error.offset, detail: error.message }]
          : (error.errors ?? []).map((fault) => ({
              ...fault,
              offset: nearest(offsets, fault.pointer ?? ""),
            })),
      );
    }
  }

  function setText(newText) {
    input.value = newText;
    fill(faults);
    input.dispatchEvent(new Event("input"));
  }

  input.addEventListener("input", renumber);
  renumber();
  const element = h(
    "div.stack",
    {},
    faults,
    h("div.editor", {}, h("div.sheet", {}, marks, numbers, input)),
  );
  return { element, input, attempt, setText };
}
