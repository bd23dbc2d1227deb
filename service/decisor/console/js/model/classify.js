import { modelPath, post, send } from "../core/api.js";
import { button, card, choice, field, h, note, typed } from "../core/dom.js";
import { count, percent, plural, words } from "../core/format.js";
import { showWork } from "../parts/states.js";
import { bar, figureCell, table } from "../parts/table.js";
import { download, previewTable, upload } from "../parts/upload.js";
import { fileAdjustments } from "./adjustments.js";

const MEDIA = {
  csv: "text/csv",
  xlsx: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
};

function tally({ labels, undecided }) {
  const counts = new Map();
  const add = (key) => counts.set(key, (counts.get(key) ?? 0) + 1);
  for (const label of labels) if (label !== null) add(label);
  const classes = [...counts]
    .sort((a, b) => b[1] - a[1])
    .map(([label, rows]) => [typed(label), rows]);
  counts.clear();
  for (const { row, reason } of undecided) if (labels[row] === null) add(reason);
  const open = [...counts].map(([reason, rows]) => [
    h("em", {}, `undecided: ${words(reason)}`),
    rows,
  ]);
  return table(
    "Answers by class",
    ["Answer", "Rows", "Share"],
    [...open, ...classes],
    ([name, rows]) => [
      name,
      figureCell(count(rows)),
      figureCell(percent(rows / labels.length), bar(rows / labels.length)),
    ],
  );
}

function downloader(model, file, preview) {
  const all = preview.columns;
  const columns = all.filter((name) => all.indexOf(name) === all.lastIndexOf(name));
  const features = new Set(model.features);
  const others = columns.filter((name) => !features.has(name));
  const choices = [
    ["All of them", columns],
    ["Those that are not features", others],
    ["None", []],
  ];
  const kept = choice(
    choices.map(([text]) => text),
    0,
  );
  const work = h("div");
  const fetchAnswers = (format) => () =>
    showWork(work, "Preparing the file…", (signal) => request(format, signal), file.replaced);

  async function request(format, signal) {
    const response = await send(modelPath(model.name, "/classify"), {
      method: "POST",
      file,
      signal,
      headers: { Accept: MEDIA[format] },
      query: {
        version: model.version,
        include: model.has_probabilities ? "probabilities" : null,
      },
      fields: [["keep", JSON.stringify(choices[kept.selectedIndex][1])]],
    });
    const stem = file.name.replace(/\.\w+(\.gz|\.zip)?$/i, "");
    download(await response.blob(), `${stem}-classified.${format}`);
  }

  return card(
    "Download",
    note(
      "One row for each of yours, with its label",
      model.has_probabilities && " and the probabilities",
      ". The answers are CSV. For a spreadsheet choose xlsx, which keeps the zeros of an id.",
    ),
    field(
      "Columns to copy from your file",
      kept,
      columns.length < all.length && "Columns that share a name cannot be copied.",
    ),
    h(
      "div.actions",
      {},
      button("Download the answers", fetchAnswers("csv"), "primary"),
      button("Download as xlsx", fetchAnswers("xlsx")),
    ),
    work,
  );
}

export const classifyTab = (model) =>
  h(
    "div.narrow",
    {},
    upload(
      "Drop a file to classify",
      (file, preview) => {
        const result = h("div.stack");
        async function classify(signal) {
          const classified = await post(modelPath(model.name, "/classify"), {
            file,
            signal,
            // Only the answers that are downloaded count as decisions.
            query: { version: model.version, record: model.admin ? false : null },
          });
          const firstLabels = classified.labels.slice(0, preview.head.length);
          const adjustments = fileAdjustments(classified);
          return [
            h(
              "div.columns",
              {},
              card(`${plural(classified.labels.length, "row")} classified`, tally(classified)),
              downloader(model, file, preview),
            ),
            adjustments && card("Missing values and skipped lines", adjustments),
            card("First rows", previewTable(preview, firstLabels)),
          ];
        }
        showWork(result, "Classifying…", classify, file.replaced);
        return result;
      },
      model,
      true,
    ),
  );
