import { get, modelPath } from "../core/api.js";
import { codes, fill, h, note, typed } from "../core/dom.js";
import { moment, words } from "../core/format.js";
import { stringify } from "../core/json.js";
import { paged } from "../parts/paged.js";
import { table } from "../parts/table.js";

const PAGE = 50;
const HEADINGS = ["Action", "Version", "Who", "When", "Details"];

function row(event) {
  const { time, actor, action, version, live, client, request_id, ...particulars } = event;
  const { from_version, changed, before, after, ...rest } = particulars;
  const code = (value) => h("code", {}, stringify(value ?? null));
  const settings = Object.keys({ ...before, ...after });
  const others = changed?.filter((name) => !settings.includes(name));
  const details = [
    from_version && `from version ${from_version}`,
    others?.length > 0 && ["changed ", codes(others)],
    ...settings.map((name) => [typed(name), ": ", code(before?.[name]), " → ", code(after?.[name])]),
    ...Object.entries(rest).map(([name, value]) => value != null && [`${words(name)} `, code(value)]),
  ].filter(Boolean);
  return [
    h("td.unbroken", {}, words(action)),
    h("td.unbroken", {}, version, live && [" ", h("span.badge", {}, "went live")]),
    h("td", { title: request_id ? `Request ${request_id}` : "" }, typed(actor), client && note(client)),
    h("td.unbroken", {}, moment(time)),
    h("span.prose", {}, details.map((detail, index) => [index ? "; " : "", detail])),
  ];
}

/** Who changed the model, when and how, newest first. */
export function eventsTab({ name }, onReturn) {
  const element = h("div.card");
  async function page(cursor) {
    const { events, next } = await get(modelPath(name, "/events"), { limit: PAGE, cursor });
    const none = "There are no events yet. Versions made by Decisor 0.1.0 have none.";
    return [events.length ? table("Events", HEADINGS, events, row, PAGE) : note(none), next];
  }
  const load = () => fill(element, paged("Show older events", page));
  onReturn(load);
  return load();
}
