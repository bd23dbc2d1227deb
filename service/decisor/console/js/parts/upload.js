import { latestOnly, post } from "../core/api.js";
import { field, fill, h, note, typed } from "../core/dom.js";
import { plural } from "../core/format.js";
import { show, loading } from "./states.js";
import { table } from "./table.js";
import { inPageTerms } from "./wording.js";

/** A select for the option `name`. Its first choice is empty, and leaves it to the server. */
export const detectOr = (name, values) =>
  h(
    "select",
    { name },
    h("option", { value: "" }, "detect"),
    values.map((value) => h("option", { value }, value)),
  );

/** Options for a file that the server reads wrongly or not at all. An empty one is detected. */
function readingControls(keepsBadRows) {
  const text = (name) => h("input", { name, placeholder: "detect", autocapitalize: "off" });
  return h(
    "div.fields",
    {},
    field("Header", detectOr("header", ["true", "false"])),
    field("Delimiter", detectOr("delimiter", [",", ";", "|", "tab", "space"])),
    field("Decimal mark", detectOr("decimal", ["point", "comma"])),
    field("Encoding", text("encoding")),
    field("Sheet", text("sheet")),
    field("Footer", detectOr("footer", ["true", "false"])),
    keepsBadRows &&
      field(
        "A bad row",
        h(
          "select",
          { name: "on_error" },
          h("option", { value: "" }, "stops the file"),
          h("option", { value: "undecided" }, "is left undecided"),
        ),
      ),
  );
}

/**
 * A place to drop or choose a table. Once the server has read it, `next(file, preview)` gives what
 * goes below. The signal `file.replaced` aborts when the file or its reading options change.
 * If the file is for a `model`, its features pick out a workbook's sheet. With `keepsBadRows`,
 * the reading options can leave a bad row undecided.
 */
export function upload(prompt, next, model, keepsBadRows = false) {
  const title = h("strong", {}, prompt);
  const formats = "CSV, TSV, xlsx, Parquet, Arrow, JSON Lines or .npy, also in a zip or gzip file";
  const hint = h("span.note", {}, `or click to choose one: ${formats}`);
  const input = h("input", { type: "file", onchange: () => take(input.files[0]) });
  const zone = h("label.dropzone", {}, input, title, hint);
  const options = h(
    "details",
    { hidden: true },
    h("summary", {}, "Reading options"),
    readingControls(keepsBadRows),
  );
  const controls = [...options.querySelectorAll("[name]")];
  const rest = h("div.stack");
  const nextSignal = latestOnly();
  let chosenName;

  function read(content) {
    const reading = Object.fromEntries(controls.map(({ name, value }) => [name, value || null]));
    const file = { name: content.name, content, reading, replaced: nextSignal() };
    const query = { model: model?.name, version: model?.version };
    show(
      rest,
      async () => next(file, await post("console/preview", { file, query, signal: file.replaced })),
      loading("Reading…"),
    );
  }

  function take(content) {
    if (!content) return;
    input.value = ""; // so that the same file, once corrected, can be chosen again
    if (content.name !== chosenName) for (const control of controls) control.value = "";
    chosenName = content.name;
    fill(title, typed(content.name));
    fill(hint, "Drop another file, or click to choose one");
    zone.classList.add("taken");
    options.hidden = false;
    options.onchange = () => read(content);
    read(content);
  }

  zone.ondragover = (event) => {
    event.preventDefault();
    zone.classList.add("over");
  };
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    take(event.dataTransfer.files[0]);
  };
  return h("div.stack", {}, zone, options, rest);
}

/** The first rows, as the server read them, after their `labels` if they have been classified. */
export function previewTable({ rows, columns, head, notes }, labels) {
  const headings = [...(labels ? ["Answer"] : []), ...columns.slice(0, head[0]?.length).map(typed)];
  const answer = (label) =>
    label === null ? h("em", {}, "undecided") : h("strong", {}, typed(label));
  return [
    note(
      `${plural(rows, "row")}, ${plural(columns.length, "column")}`,
      head[0]?.length < columns.length && ` (the first ${head[0].length} are shown)`,
      ". ",
      inPageTerms(notes.join(" ")),
    ),
    table("First rows", headings, head, (cells, row) => [
      ...(labels ? [answer(labels[row])] : []),
      ...cells.map(typed),
    ]),
  ];
}

/** A select for the label column. It starts on a likely one, or on none. */
export function labelChoice({ columns, has_header }, likely = []) {
  const named = columns.findIndex((name) => /^(label|class|target)$/i.test(name.trim()));
  const guess = [
    ...likely.map((name) => columns.indexOf(name)),
    named,
    has_header ? -1 : columns.length - 1,
  ];
  const select = h(
    "select",
    { name: "label", required: true, selectedIndex: 1 + (guess.find((index) => index >= 0) ?? -1) },
    h("option", { value: "" }, "Choose…"),
    columns.map((value) => h("option", { value }, value)),
  );
  return { select, read: () => columns[select.selectedIndex - 1] };
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
