import { fill, h, typed } from "../core/dom.js";
import { table } from "../parts/table.js";
import { inPageTerms } from "../parts/wording.js";

const SHOWN_AT_FIRST = 15;

/**
 * The table of a file's columns, in which the user may change each one's type or leave it out.
 * `chosen` maps names to the types that the user chose, out of `types`.
 */
export function columnTable(types, chosen, onChange) {
  const element = h("div.column-types", {
    role: "group",
    ariaLabel: "Columns",
    tabIndex: -1,
    "data-options": "types ignore categorical features",
  });
  const views = new Map();
  let described = [];

  function row({ name }, position) {
    const detected = h("option", { value: "" });
    const choices = types.map((value) => h("option", { value }, value));
    const properties = { ariaLabel: `Type of ${name}`, value: chosen.get(name) ?? "" };
    const select = h("select", properties, detected, choices);
    select.onchange = () => {
      if (select.value) chosen.set(name, select.value);
      else chosen.delete(name);
      onChange();
    };
    const [use, examples] = [h("td"), h("td")];
    views.set(position, (column) => {
      const why = column.problem ?? (!select.value && column.left_out);
      select.hidden = column.type === "label";
      role.hidden = !select.hidden;
      fill(detected, select.value ? "detect" : `${column.type} (detected)`);
      fill(examples, column.examples.map((cell, at) => [at ? " · " : "", typed(cell)]));
      fill(
        use,
        column.problem ? h("strong", {}, "Cannot be read") : column.left_out ? "Left out" : "Used",
        why && h("small", {}, inPageTerms(why[0].toUpperCase() + why.slice(1))),
      );
    });
    const role = h("strong", {}, "label");
    views.get(position)(described[position]);
    return [typed(name), [select, role], examples, use];
  }

  return {
    element,
    /** Show what the server makes of the columns. The controls stay, and so does the focus. */
    show(columns) {
      described = columns;
      for (const [position, update] of views) update(columns[position]);
      if (views.size) return;
      const headings = ["Column", "Type", "Examples", "In the fit"];
      fill(element, table("Columns", headings, columns, row, SHOWN_AT_FIRST));
    },
  };
}
