import { modelPath, send } from "../core/api.js";
import { button, form, h, note, submit } from "../core/dom.js";
import { plural } from "../core/format.js";
import { mergePatch, parse, pretty } from "../core/json.js";
import { editor } from "../parts/editor.js";
import { showWork } from "../parts/states.js";
import { download } from "../parts/upload.js";
import { save } from "./stored.js";

// Unsaved text outlives a visit to another model.
const drafts = new Map();

export function documentTab(model) {
  const original = pretty(model.document);
  const slot = `${model.name} ${model.version}`;
  const { element, input, attempt } = editor((model.isLive && drafts.get(slot)) || original);
  const omitted = Object.entries(model.omitted);
  const saveButton = submit("Save as a new version");
  const fetching = h("div");

  const write = (text) =>
    omitted.length
      ? save(model, "document", "PATCH", "", mergePatch(model.document, parse(text)))
      : save(model, "document", "PUT", "", text);

  const fetchWhole = () =>
    showWork(fetching, "Downloading…", async (signal) => {
      const response = await send(modelPath(model.name), {
        query: { version: model.version },
        signal,
      });
      download(await response.blob(), `${model.name}.json`);
    });

  function edited() {
    saveButton.disabled = input.value === original;
    drafts.set(slot, input.value);
  }

  input.readOnly = !model.isLive;
  input.addEventListener("input", edited);
  edited();
  return h(
    "div.card",
    {},
    form(
      () => attempt(write),
      omitted.length > 0 &&
        note(
          "Too large to show, and kept as they are when you save: ",
          omitted.map(([name, size], index) => [
            index ? ", " : "",
            h("code", {}, name),
            ` (${plural(size, "value")})`,
          ]),
          ".",
        ),
      element,
      h("div.actions", {}, model.isLive && saveButton, button("Download", fetchWhole)),
      fetching,
    ),
  );
}
