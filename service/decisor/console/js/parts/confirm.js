import { button, h } from "../core/dom.js";

/** Ask before something that is hard to undo. Cancel has the focus, and Escape cancels. */
export function confirmed(title, text, action, look = "danger", details = null) {
  return new Promise((resolve) => {
    const cancel = button("Cancel", () => dialog.close());
    cancel.autofocus = true;
    const dialog = h(
      "dialog",
      { ariaLabel: title },
      h("h2", {}, title),
      h("p", {}, text),
      details,
      h("div.actions", {}, cancel, button(action, () => dialog.close("yes"), look)),
    );
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    document.body.append(dialog);
    dialog.showModal();
  });
}
