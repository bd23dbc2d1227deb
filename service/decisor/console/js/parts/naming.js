import { h } from "../core/dom.js";
import { limits } from "../core/key.js";

const CHARACTERS = "Letters, digits, dots, dashes and underscores.";

export const nameHint = () =>
  limits.models ? `${CHARACTERS} Your key may use: ${limits.models.join(", ")}` : CHARACTERS;

/** `name`, or if the key may not use that, the name put into the key's first pattern. */
export function allowedName(name) {
  const expression = (pattern) => `^${pattern.replaceAll(".", "[.]").replaceAll("*", ".*")}$`;
  if (!limits.models?.length || limits.models.some((each) => name.match(expression(each)))) {
    return name;
  }
  return limits.models[0].replace("*", name).replace("*", "").slice(0, 128);
}

export const nameInput = (value = "") =>
  h("input", {
    name: "name",
    value,
    required: true,
    maxLength: 128,
    autocapitalize: "off",
    spellcheck: false,
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]*",
    title: `${CHARACTERS} It starts with a letter or a digit.`,
  });

// Each Cyrillic or Greek letter, followed by its usual Latin spelling.
const SPELLINGS = `аa бb вv гg дd еe ёe жzh зz иi йy кk лl мm нn оo пp рr сs тt уu фf хkh цts чch шsh
  щshch ъ ыy ь эe юyu яya іi їyi єye ґg ўu ђdj јj љlj њnj ћc џdz αa βv γg δd εe ζz ηi θth ιi κk λl
  μm νn ξx οo πp ρr σs ςs τt υy φf χch ψps ωo ßss æae œoe øo łl đd ıi þth ðd`;
const LATIN = new Map(SPELLINGS.split(/\s+/).map((entry) => [entry[0], entry.slice(1)]));

function inLatin(letter) {
  const lower = letter.toLowerCase();
  const spelling = LATIN.get(lower) ?? LATIN.get(lower.normalize("NFD")[0]);
  if (spelling === undefined) return letter.normalize("NFKD").replace(/\p{M}/gu, "");
  return letter === lower ? spelling : spelling.replace(/^./, (first) => first.toUpperCase());
}

/** A model name made from a file's. If none of its letters has a Latin form, the date is used. */
export const nameFor = (file) =>
  [...file.name.replace(/\.\w+(\.(gz|bz2|xz|zst|zip))?$/i, "").normalize("NFC")]
    .map(inLatin)
    .join("")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[._-]+|-+$/g, "")
    .slice(0, 128) || `model-${new Date().toLocaleDateString("sv")}`;
