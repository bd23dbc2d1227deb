import { modelPath, post } from "../core/api.js";
import { card, field, form, h, listed, note, submit, typed } from "../core/dom.js";
import { plural } from "../core/format.js";
import { showWork } from "../parts/states.js";
import { detectOr, previewTable, upload } from "../parts/upload.js";

const joined = ({ matched, decisions, unknown, skipped }) => [
  h(
    "p",
    { role: "status" },
    `${plural(matched, "id")} matched, and ${plural(decisions, "decision")} got an outcome.`,
    skipped > 0 && ` ${plural(skipped, "row")} had no id or no label.`,
  ),
  unknown.length > 0 &&
    h("p.caution", {}, "No recorded decision has these ids: ", listed(unknown, typed), "."),
];

/** Take a file of ids and true labels. `onAdded` is called once they are stored. */
export function outcomesCard({ name }, onAdded) {
  function steps(file, preview) {
    const [id, label] = ["id", "label"].map((option) => detectOr(option, preview.columns));
    const result = h("div.stack");
    async function add(signal) {
      const query = { id: id.value || null, label: label.value || null };
      const answer = await post(modelPath(name, "/outcomes"), { file, query, signal });
      onAdded();
      return joined(answer);
    }
    return [
      previewTable(preview),
      form(
        () => showWork(result, "Adding…", add, file.replaced),
        h("div.fields.wide", {}, field("Column of ids", id), field("Column of outcomes", label)),
        h("div.actions", {}, submit("Add the outcomes")),
      ),
      result,
    ];
  }
  return card(
    "Outcomes",
    note("Each past decision with an id gets that row's true label, in place of any earlier one."),
    upload("Drop a file of ids and their true labels", steps),
  );
}
