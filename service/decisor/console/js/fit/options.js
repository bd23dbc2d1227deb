import { get } from "../core/api.js";
import { field, h, numberInput, withCode } from "../core/dom.js";

// The file and the form's other controls supply these fields of the request.
const ELSEWHERE = [
  ...["samples", "labels", "label", "method", "features", "ignore", "categorical", "types"],
  ...["group", "time", "loss", "reject", "live"],
];

/** The fitting methods, the column types and each option's JSON schema, from the server. */
export async function declaredOptions() {
  const options = (await get("openapi.json")).components.schemas.FitRequest.properties;
  const types = options.types.anyOf[0].additionalProperties.enum;
  return { methods: options.method["x-methods"], types, options };
}

/** A control for a JSON schema. Anything but a number or a choice is typed as text or as JSON. */
function control(name, schema) {
  const types = (schema.anyOf ?? [schema]).filter(({ type }) => type !== "null");
  const only = types.length === 1 ? types[0] : {};
  const values = only.type === "boolean" ? [true, false] : only.enum;
  if (values) {
    const choices = values.map((value) => h("option", {}, String(value)));
    return h("select", { name }, h("option", { value: "" }, "default"), choices);
  }
  const placeholder = typeof schema.default === "number" ? String(schema.default) : "default";
  if (only.type === "integer" || only.type === "number") {
    const step = only.type === "integer" ? 1 : "any";
    return numberInput({ name, placeholder, step, min: only.minimum, max: only.maximum });
  }
  return h("input", { name, placeholder, autocapitalize: "off", spellcheck: false });
}

/**
 * A field for each fit option that the server declares. `showFor(method)` hides the options of
 * other methods, which keep their values. `read()` gives the visible ones that are set.
 */
export function optionFields({ methods, options }) {
  const own = new Set(methods.flatMap((method) => method.options));
  const names = [...new Set([...own, ...Object.keys(options)])];
  const inputs = names
    .filter((name) => !ELSEWHERE.includes(name))
    .map((name) => control(name, options[name]));
  const fields = inputs.map((input) => {
    const { title = input.name, description } = options[input.name];
    return field(title, input, description && withCode(description));
  });
  return {
    element: h("div.fields.wide", {}, fields),
    showFor(method) {
      const taken = methods.find(({ name }) => name === method).options;
      inputs.forEach((input, index) => {
        input.disabled = fields[index].hidden = own.has(input.name) && !taken.includes(input.name);
      });
    },
    read: () =>
      inputs
        .filter((input) => !input.disabled && input.value)
        .map(({ name, value }) => [name, value]),
  };
}
