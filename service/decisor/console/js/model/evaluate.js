import { modelPath, post } from "../core/api.js";
import { card, field, form, h, submit } from "../core/dom.js";
import { notesCard, report, warnings } from "../parts/report.js";
import { showWork } from "../parts/states.js";
import { labelChoice, previewTable, upload } from "../parts/upload.js";

export const evaluateTab = (model) =>
  h(
    "div.narrow",
    {},
    upload(
      "Drop a labelled file to evaluate on",
      (file, preview) => {
        const features = new Set(model.features);
        const others = preview.columns.filter((name) => !features.has(name));
        const label = labelChoice(preview, [
          model.document?.metadata?.fit?.label,
          others.length === 1 && others[0],
        ]);
        const strangers = h("input", { name: "out_of_scope", autocapitalize: "off" });
        const result = h("div.stack");
        async function evaluate(signal) {
          const query = { version: model.version, label: label.read() };
          if (strangers.value) query.out_of_scope = strangers.value;
          const figures = await post(modelPath(model.name, "/evaluate"), { file, query, signal });
          const title = `Version ${figures.version} on this file`;
          return [warnings(figures), report(title, figures, notesCard(figures))];
        }
        return [
          card(
            "Your file",
            previewTable(preview),
            form(
              () => showWork(result, "Evaluating…", evaluate, file.replaced),
              h(
                "div.fields.wide",
                {},
                field("Label column", label.select),
                field("Out of scope", strangers, "The label of any rows that belong to no class."),
              ),
              h("div.actions", {}, submit("Evaluate")),
            ),
          ),
          result,
        ];
      },
      model,
    ),
  );
