import { modelPath, send } from "../core/api.js";
import { button, codes, fill, form, h, note, submit } from "../core/dom.js";
import { modelDraft } from "../core/drafts.js";
import { plural } from "../core/format.js";
import { applyPatch, mergePatch, pretty } from "../core/json.js";
import { editor, mayDiscard, parseDocument } from "../parts/editor.js";
import { showWork } from "../parts/states.js";
import { download } from "../parts/upload.js";
import { saveDraft } from "./stored.js";

/** The editor. Its draft holds the `text`, and the `version` and `document` it started from. */
export function documentTab(model) {
  const original = pretty(model.document);
  const draft = model.isLive ? modelDraft(model.name, "document") : { value: null };
  let base = draft.value ?? model;
  const { element, input, attempt, setText } = editor(draft.value?.text ?? original);
  const omitted = Object.entries(model.omitted);
  const saveButton = submit("Save as a new version");
  const discardButton = button("Discard", async () => (await mayDiscard()) && restart(original));
  const [notice, fetching] = [h("div"), h("div")];
  const changesIn = (text) => mergePatch(base.document, parseDocument(text, model.name));

  function save(text) {
    const whole = omitted.length ? undefined : { method: "PUT", json: text };
    return saveDraft(model, draft, changesIn(text), whole);
  }

  /** Go on with `text` as an edit of the version that the page shows. */
  function restart(text) {
    base = model;
    fill(notice);
    setText(text);
    input.focus({ preventScroll: true });
  }

  function edited() {
    const { version, document } = base;
    const isEdited = input.value !== original;
    draft.value = isEdited ? { version, document, text: input.value } : null;
    discardButton.disabled = !isEdited;
    saveButton.disabled = !isEdited || version !== model.version;
  }

  function outdatedNotice() {
    const changed = Object.keys(mergePatch(base.document, model.document));
    const merge = (text) => restart(pretty(applyPatch(model.document, changesIn(text))));
    return h(
      "div.caution.stack",
      { role: "status" },
      h(
        "p",
        {},
        `Your unsaved edit started from version ${base.version}, and the model is now at `,
        `version ${model.version}`,
        changed.length > 0 && [", which differs in ", codes(changed)],
        ". Where both changed the same field, your value will be kept.",
      ),
      h(
        "div.actions",
        {},
        button(`Apply my edit to version ${model.version}`, () => attempt(merge)),
      ),
    );
  }

  const fetchWhole = () =>
    showWork(fetching, "Downloading…", async (signal) => {
      const response = await send(modelPath(model.name), {
        query: { version: model.version },
        signal,
      });
      download(await response.blob(), `${model.name}.json`);
    });

  if (input.value === original) base = model;
  if (base.version !== model.version) fill(notice, outdatedNotice());
  input.readOnly = !model.isLive;
  input.addEventListener("input", edited);
  edited();
  return h(
    "div.card",
    {},
    form(
      () => attempt(save),
      notice,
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
      h(
        "div.actions",
        {},
        model.isLive && [saveButton, discardButton],
        button("Download", fetchWhole),
      ),
      fetching,
    ),
  );
}

/** The unsaved edit of a model that has been deleted, if there is one, so that it can be copied. */
export function orphanedEdit(name) {
  const draft = modelDraft(name, "document");
  if (!draft.value) return null;
  const { element, input } = editor(draft.value.text);
  input.readOnly = true;
  async function discard() {
    if (!(await mayDiscard())) return;
    draft.value = null;
    location.hash = "#/";
  }
  return h(
    "div.card",
    {},
    h("p", {}, "You had an unsaved edit of this model. To keep it, copy it into Write a model."),
    element,
    h("div.actions", {}, button("Discard", discard)),
  );
}
