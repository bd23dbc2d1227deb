import { get, modelPath, send } from "../core/api.js";
import { button, card, h } from "../core/dom.js";
import { loaded } from "../parts/states.js";
import { download } from "../parts/upload.js";

/** The curve of each feature of an additive model, drawn by the server. */
export function curvesCard({ name, version }) {
  const path = modelPath(name, "/curves");
  const width = Math.max(320, Math.min(760, innerWidth - 64));

  async function picture() {
    const { svg, notes } = await get(path, { version, width, format: "json" });
    const image = h("img", { alt: `The curve of each feature. ${notes.join(" ")}` });
    image.src = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
    await image.decode();
    URL.revokeObjectURL(image.src);
    return [h("figure.plot", {}, image), h("div.actions", {}, button("Download PNG", save))];
  }

  async function save() {
    const answer = await send(path, { query: { version, format: "png" } });
    download(await answer.blob(), `${name}-curves.png`);
  }

  return card("Curves", loaded(picture));
}
