import { button } from "../core/dom.js";
import { loaded } from "./states.js";

/** A list that the server gives in pages. `page(cursor)` gives its content and the next cursor. */
export const paged = (moreText, page, cursor) =>
  loaded(async () => {
    const [content, next] = await page(cursor);
    const more = button(moreText, () => more.replaceWith(paged(moreText, page, next)));
    return [content, next && more];
  });
