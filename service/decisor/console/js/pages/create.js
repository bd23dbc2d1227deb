import { button, choice, field, fill, form, h, note, submit, withCode } from "../core/dom.js";
import { draft, keepFields } from "../core/drafts.js";
import { isSame, pretty } from "../core/json.js";
import { modelLink, modelsChanged } from "../core/routes.js";
import { write } from "../core/write.js";
import { outline } from "../model/stored.js";
import { editor, mayDiscard, parseDocument } from "../parts/editor.js";
import { nameHint, nameInput } from "../parts/naming.js";
import { toast } from "../parts/states.js";
import { STARTERS } from "./starters.js";

export function createPage() {
  const fields = draft("new/fields");
  const name = nameInput();
  const titles = STARTERS.map(({ title }) => title);
  const starter = choice(titles, 0, { name: "starter", onchange: showStarter });
  const help = note();
  const { element, input, attempt, setText } = editor("");
  const discardButton = button("Discard", discard);

  // Each starter has a draft of its own, so looking at another loses nothing.
  const edit = () => draft(`new/${starter.selectedIndex}/document`);
  const original = () => pretty(STARTERS[starter.selectedIndex].document);

  function showStarter() {
    fill(help, withCode(STARTERS[starter.selectedIndex].help));
    setText(edit().value ?? original());
  }

  async function discard() {
    if (!(await mayDiscard())) return;
    setText(original());
    input.focus({ preventScroll: true });
  }

  async function create(json) {
    const [modelName, sent] = [name.value, edit()];
    const document = parseDocument(json, modelName);
    const isDone = async (live) => isSame((await outline(live)).document, document);
    await write(modelName, null, { method: "PUT", json, isDone });
    if (sent.value === json) sent.value = null;
    fields.value = null;
    toast(`Created ${modelName}`);
    modelsChanged(element.isConnected ? modelLink(modelName) : null);
  }

  input.addEventListener("input", () => {
    discardButton.disabled = input.value === original();
    edit().value = discardButton.disabled ? null : input.value;
  });
  const whole = form(
    () => attempt(create),
    h("div.fields.wide", {}, field("Model name", name, nameHint()), field("Start from", starter)),
    help,
    element,
    h("div.actions", {}, submit("Create"), discardButton),
  );
  keepFields(whole, fields);
  showStarter();
  return h("div.stack.narrow", {}, h("h1", {}, "Write a model"), h("div.card", {}, whole));
}
