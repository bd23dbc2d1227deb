import { get } from "./core/api.js";
import { discardDrafts, hasUnsavedDocument, warnBeforeLosingDrafts } from "./core/drafts.js";
import { isSame } from "./core/json.js";
import { forgetKey, limits, storedKey } from "./core/key.js";
import { currentRoute } from "./core/routes.js";
import { fitPage } from "./fit/page.js";
import { modelPage } from "./model/page.js";
import { createPage } from "./pages/create.js";
import { importPage } from "./pages/import.js";
import { sidebar } from "./pages/sidebar.js";
import { welcomePage } from "./pages/welcome.js";
import { confirmed } from "./parts/confirm.js";
import { show } from "./parts/states.js";

const [main, menu, skip, forget] = ["main", "menu", "skip", "forget"].map((id) =>
  document.getElementById(id),
);
let admin = null; // whether the key is an admin key, once the server has said
let list = null; // the sidebar
let open = null; // the model page that is shown, which stays while only its tab changes

async function page(route) {
  open = null;
  if (route.page === "models" && route.name) {
    const opening = (open = { ...route });
    const { element, select } = await modelPage(route.name, route.version, admin);
    opening.select = select;
    select?.(currentRoute().tab);
    return element;
  }
  if (admin && route.page === "fit") return fitPage();
  if (admin && route.page === "new") return createPage();
  if (admin && route.page === "import") return importPage();
  return welcomePage(admin);
}

function showRoute() {
  const route = currentRoute();
  document.title = route.name ? `${route.name} – Decisor` : "Decisor";
  show(main, () => page(route));
}

function go(reload) {
  const route = currentRoute();
  menu.ariaExpanded = "false";
  list.mark();
  if (!reload && open?.select && open.name === route.name && open.version === route.version) {
    open.select(route.tab);
  } else {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
    showRoute();
  }
}

/** Ask the server what the key may do, and build the console anew if that has changed. */
async function followAccess() {
  const access = await get("console/access");
  forget.hidden = !storedKey();
  if (access.admin === admin && isSame(access.models, limits.models)) return;
  admin = access.admin;
  limits.models = access.models;
  list = sidebar(document.getElementById("sidebar"), admin);
  menu.hidden = false;
  showRoute();
}

addEventListener("hashchange", () => list && go(false));
addEventListener("modelschanged", ({ detail }) => {
  list.reload();
  if (detail.reload) go(true);
});
// If this check fails, the request that led to it shows its own error.
addEventListener("accesschanged", () => list && followAccess().catch(() => {}));
warnBeforeLosingDrafts();

forget.onclick = async () => {
  const text = "Your unsaved edits are removed from this browser too.";
  if (hasUnsavedDocument() && !(await confirmed("Forget the key?", text, "Forget it"))) return;
  discardDrafts();
  forgetKey();
  location.reload();
};
menu.onclick = () => (menu.ariaExpanded = String(menu.ariaExpanded === "false"));
skip.onclick = () => main.focus();
// A file dropped beside its target would otherwise replace the console.
for (const type of ["dragover", "drop"]) {
  addEventListener(
    type,
    (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
  );
}
show(main, followAccess);
