import { field, form, h, submit } from "./dom.js";

// Services under different prefixes of one host must not be sent each other's keys.
const STORAGE_KEY = `decisor key ${location.pathname}`;
let asking = null;

/** What the server says of the key: the patterns of the `models` that it may use, or null. */
export const limits = { models: null };

export const storedKey = () => sessionStorage.getItem(STORAGE_KEY);

export const forgetKey = () => sessionStorage.removeItem(STORAGE_KEY);

/** Tell the page that what the key may do is perhaps no longer what the page offers. */
export const accessChanged = () => dispatchEvent(new Event("accesschanged"));

/** Resolves once there is a key other than the refused one. Callers share one dialog. */
export async function askForKey(refused) {
  if (storedKey() !== refused) return;
  asking ??= prompt(refused).then((key) => {
    sessionStorage.setItem(STORAGE_KEY, key);
    asking = null;
    accessChanged();
  });
  await asking;
}

function prompt(refused) {
  return new Promise((resolve) => {
    const input = h("input", {
      type: "password",
      required: true,
      autocomplete: "off",
      pattern: "\\s*[!-~][ -~]*",
      title: "A key has only ASCII letters, digits and punctuation.",
    });
    const accept = () => {
      dialog.onclose = null;
      dialog.close();
      dialog.remove();
      resolve(input.value.trim());
    };
    const dialog = h(
      "dialog",
      { ariaLabel: "Key needed", onclose: () => dialog.showModal() },
      form(
        accept,
        h("h2", {}, "This server needs a key"),
        refused && h("p.problem", { role: "alert" }, "That key was not accepted."),
        field("API key", input, "An admin or classify key. It is kept until you close this tab."),
        h("div.actions", {}, submit("Continue")),
      ),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}
