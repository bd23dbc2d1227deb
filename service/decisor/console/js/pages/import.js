import { field, form, h, note, submit, withCode } from "../core/dom.js";
import { modelLink, modelsChanged } from "../core/routes.js";
import { write } from "../core/write.js";
import { nameHint, nameInput } from "../parts/naming.js";
import { loading, show, toast } from "../parts/states.js";

const HELP =
  "LightGBM's text file or XGBoost's JSON file, as `save_model` writes it. " +
  "The model then gives the same labels as its library.";

/** A form that stores another library's model file. */
export function importPage() {
  const name = nameInput();
  const file = h("input", { type: "file", name: "file", required: true });
  const classes = h("input", { name: "classes", placeholder: "0, 1", autocapitalize: "off" });
  const status = h("div");

  async function store() {
    const modelName = name.value;
    const names = classes.value.trim() ? classes.value.split(",").map((each) => each.trim()) : null;
    await write(modelName, null, { method: "PUT", query: { classes: names }, body: file.files[0] });
    toast(`Imported ${modelName}`);
    modelsChanged(status.isConnected ? modelLink(modelName) : null);
  }

  const whole = form(
    () => show(status, store, loading("Importing…"), null),
    note(withCode(HELP)),
    h(
      "div.fields.wide",
      {},
      field("Model name", name, nameHint()),
      field("Model file", file),
      field("Class names", classes, "Optional. In the order of the labels, with commas between."),
    ),
    h("div.actions", {}, submit("Import")),
    status,
  );
  return h("div.stack.narrow", {}, h("h1", {}, "Import trees"), h("div.card", {}, whole));
}
