import { modelPath, post, send } from "../core/api.js";
import {
  card,
  choice,
  field,
  fill,
  form,
  h,
  note,
  numberInput,
  submit,
  typed,
} from "../core/dom.js";
import { figure, percent, plural } from "../core/format.js";
import { stringify } from "../core/json.js";
import { modelLink, modelsChanged } from "../core/routes.js";
import { confirmed } from "../parts/confirm.js";
import { NAME_HINT, nameFor, nameInput } from "../parts/naming.js";
import { notesCard, report } from "../parts/report.js";
import { showWork } from "../parts/states.js";
import { figureCell, table } from "../parts/table.js";
import { labelChoice, previewTable, upload } from "../parts/upload.js";
import { METHODS } from "./methods.js";

/** The condition to fit under, so that no model is replaced unawares; or null to give up. */
async function guardFor(name) {
  const existing = await send(modelPath(name, "/summary")).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (!existing) return { "If-None-Match": "*" };
  const text =
    "A model has this name already. The fit goes live as its next version, and you can roll back.";
  const agreed = await confirmed(`Replace ${name}?`, text, "Fit and replace", "primary");
  return agreed ? { "If-Match": existing.headers.get("ETag") } : null;
}

function leaderboardCard(leaderboard) {
  const settings = (options) =>
    Object.entries(options)
      .map(([name, value]) => `${name} = ${stringify(value)}`)
      .join(", ");
  return card(
    "Leaderboard",
    table(
      "Leaderboard",
      ["Method", "Options", "Average loss", "Accuracy"],
      leaderboard,
      (entry, place) => [
        place
          ? entry.method
          : [h("strong", {}, entry.method), " ", h("span.badge.live", {}, "chosen")],
        settings(entry.options),
        figureCell(figure(entry.average_loss)),
        figureCell(percent(entry.accuracy)),
      ],
      8,
    ),
  );
}

function outcome(fitted) {
  const { name, version, method, rows, notes, leaderboard } = fitted;
  const heading = h("h2", { tabIndex: -1 }, `${name} is live`);
  const more = [notesCard(notes), leaderboard && leaderboardCard(leaderboard)];
  requestAnimationFrame(() => {
    heading.focus({ preventScroll: true });
    heading.parentElement.scrollIntoView({ block: "start" });
  });
  return [
    h(
      "div.card.done",
      {},
      heading,
      note(`Version ${version}, fitted by ${method} to ${plural(rows, "row")}.`),
      h("a.button.primary", { href: modelLink(name) }, "Explore the model"),
    ),
    fitted.report
      ? report(`Cross-validated on ${fitted.report.folds} folds`, fitted.report, more)
      : more,
  ];
}

function fitForm(file, preview) {
  const label = labelChoice(preview);
  const name = nameInput(nameFor(file));
  const options = h("div.fields.wide");
  const method = choice(
    METHODS.map(({ title }) => title),
    0,
    { onchange: offerOptions },
  );
  const ignored = preview.columns.map(() => h("input", { type: "checkbox" }));
  const result = h("div.stack");

  function offerOptions() {
    const all = [
      ...METHODS[method.selectedIndex].options,
      { name: "folds", label: "Folds (0 skips the report)", min: 0, step: 1 },
    ];
    fill(
      options,
      all.map(({ label: text, ...limits }) =>
        field(text, numberInput({ placeholder: "default", ...limits })),
      ),
    );
  }

  const fit = () =>
    showWork(result, "Fitting…", async (signal) => {
      const model = name.value;
      const headers = await guardFor(model);
      if (!headers) return null;
      const given = [...options.querySelectorAll("input")].filter((input) => input.value);
      const fields = [
        ["label", label.read()],
        ["method", METHODS[method.selectedIndex].id],
        [
          "ignore",
          stringify(
            preview.columns.filter(
              (column, index) => ignored[index].checked && column !== label.read(),
            ),
          ),
        ],
        ...given.map((input) => [input.name, input.valueAsNumber]),
      ];
      const fitted = await post(modelPath(model, "/fit"), { file, fields, headers, signal });
      modelsChanged();
      return outcome(fitted);
    });

  offerOptions();
  return [
    card("Your file", previewTable(preview)),
    card(
      "Model",
      form(
        fit,
        h(
          "div.fields.wide",
          {},
          field("Label column", label.select, "The column that holds each row's class."),
          field("Method", method),
          field("Model name", name, NAME_HINT),
        ),
        h(
          "details",
          {},
          h("summary", {}, "More options"),
          h(
            "div.stack",
            {},
            options,
            h(
              "fieldset",
              {},
              h("legend", {}, "Columns to leave out"),
              h(
                "div.fields.wide",
                {},
                preview.columns.map((column, index) =>
                  h("label.check", {}, ignored[index], typed(column)),
                ),
              ),
            ),
          ),
        ),
        h("div.actions", {}, submit("Fit")),
      ),
    ),
    result,
  ];
}

export const fitPage = () =>
  h(
    "div.stack.narrow",
    {},
    h("h1", {}, "Fit from a file"),
    upload("Drop a table with one row per example", fitForm),
  );
