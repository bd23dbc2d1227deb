import { get } from "./core/api.js";
import { currentRoute } from "./core/routes.js";
import { modelPage } from "./model/page.js";
import { createPage } from "./pages/create.js";
import { fitPage } from "./pages/fit.js";
import { sidebar } from "./pages/sidebar.js";
import { welcomePage } from "./pages/welcome.js";
import { show } from "./parts/states.js";

const [main, menu, skip] = ["main", "menu", "skip"].map((id) => document.getElementById(id));

function start(admin) {
  const list = sidebar(document.getElementById("sidebar"), admin);
  let open = null; // the model page on show: it keeps its drafts while only the tab changes

  async function page(route) {
    if (route.page === "models" && route.name) {
      const opening = (open = { ...route });
      const { element, select } = await modelPage(route.name, route.version, admin);
      opening.select = select;
      select(currentRoute().tab);
      return element;
    }
    open = null;
    if (admin && route.page === "fit") return fitPage();
    if (admin && route.page === "new") return createPage();
    return welcomePage(admin);
  }

  function go(afresh) {
    const route = currentRoute();
    document.title = route.name ? `${route.name} – Decisor` : "Decisor";
    menu.ariaExpanded = "false";
    list.mark();
    if (!afresh && open?.select && open.name === route.name && open.version === route.version) {
      open.select(route.tab);
    } else {
      main.focus({ preventScroll: true });
      scrollTo(0, 0);
      show(main, () => page(route));
    }
  }

  addEventListener("hashchange", () => go(false));
  addEventListener("modelschanged", ({ detail }) => {
    list.reload();
    if (detail.reload) go(true);
  });
  menu.hidden = false;
  menu.onclick = () => (menu.ariaExpanded = String(menu.ariaExpanded === "false"));
  show(main, () => page(currentRoute()));
}

skip.onclick = () => main.focus();
// A file dropped beside its target would otherwise replace the console.
for (const type of ["dragover", "drop"]) {
  addEventListener(
    type,
    (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
  );
}
show(main, async () => start((await get("console/access")).admin));
