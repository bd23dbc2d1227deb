import { h } from "../core/dom.js";

export const NAME_HINT = "Letters, digits, dots, dashes and underscores.";

export const nameInput = (value = "") =>
  h("input", {
    value,
    required: true,
    maxLength: 128,
    autocapitalize: "off",
    spellcheck: false,
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]*",
    title: `${NAME_HINT} It starts with a letter or a digit.`,
  });

/** A model name made from a file's. */
export const nameFor = (file) =>
  file.name
    .replace(/\.\w+$/, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[._-]+|-+$/g, "")
    .slice(0, 128) || "model";
