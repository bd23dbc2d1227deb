import { post } from "../core/api.js";
import { choice, field, fill, h, note, typed } from "../core/dom.js";
import { plural } from "../core/format.js";
import { show, loading } from "./states.js";
import { table } from "./table.js";

/** For a file that the server cannot read, or misreads, unaided. Each is empty unless set. */
function readingControls() {
  const select = (name, values) =>
    h(
      "select",
      { name },
      h("option", { value: "" }, "detect"),
      values.map((value) => h("option", {}, value)),
    );
  const text = (name) => h("input", { name, placeholder: "detect", autocapitalize: "off" });
  return h(
    "div.fields",
    {},
    field("Header", select("header", ["true", "false"])),
    field("Delimiter", select("delimiter", [",", ";", "|", "tab", "space"])),
    field("Decimal mark", select("decimal", ["point", "comma"])),
    field("Encoding", text("encoding")),
    field("Sheet", text("sheet")),
  );
}

/** A place to drop or choose a table. Under it goes `next(file, preview)`, once the server has read it. */
export function upload(prompt, next) {
  const title = h("strong", {}, prompt);
  const hint = h("span.note", {}, "or click to choose one: CSV, TSV, xlsx, Parquet, Arrow or .npy");
  const input = h("input", { type: "file", onchange: () => take(input.files[0]) });
  const zone = h("label.dropzone", {}, input, title, hint);
  const options = h(
    "details",
    { hidden: true },
    h("summary", {}, "Reading options"),
    readingControls(),
  );
  const controls = [...options.querySelectorAll("[name]")];
  const rest = h("div.stack");

  function read(content) {
    const reading = Object.fromEntries(controls.map(({ name, value }) => [name, value || null]));
    const file = { name: content.name, content, reading };
    show(
      rest,
      async () => next(file, await post("console/preview", { file })),
      loading("Reading…"),
    );
  }

  function take(content) {
    if (!content) return;
    input.value = ""; // so that the same file, once corrected, can be chosen again
    for (const control of controls) control.value = "";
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
      notes.join(" "),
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
  const select = choice(["Choose…", ...columns], 1 + (guess.find((index) => index >= 0) ?? -1), {
    required: true,
  });
  select.options[0].value = "";
  return { select, read: () => columns[select.selectedIndex - 1] };
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
