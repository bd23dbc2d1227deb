import { write } from "../core/write.js";
import { confirmed } from "../parts/confirm.js";
import { loaded, toast } from "../parts/states.js";
import { comparison } from "./comparison.js";

/** Ask, and then make `version` live in place of `live`. It gives false if the user cancels. */
export async function makeLive(live, version, verb = "Promote") {
  const question = `${verb === "Promote" ? verb : `${verb} to`} version ${version}?`;
  const text =
    `Version ${version} goes live at once.` +
    (live.version ? ` Version ${live.version} stays in the history.` : "");
  const details = live.version && loaded(() => comparison(live, version));
  if (!(await confirmed(question, text, verb, "primary", details))) return false;
  const isDone = (now) => now?.version === version;
  await write(live.name, live, { method: "PUT", route: "/aliases/live", json: { version }, isDone });
  toast(`Version ${version} is live`);
  return true;
}
