import { get, modelPath } from "../core/api.js";
import { button, card, field, form, h, note, numberInput, percentInput, submit } from "../core/dom.js";
import { percent, plural } from "../core/format.js";
import { write } from "../core/write.js";
import { confirmed } from "../parts/confirm.js";
import { show, toast } from "../parts/states.js";

const description = ({ id, days, sample }) => [
  sample < 1 ? `${percent(sample)} of the decisions are kept ` : "Every decision is kept ",
  days === null ? "for ever" : `for ${plural(days, "day")}`,
  id === null ? "." : [", with the id from the column ", h("code", {}, id), "."],
  " In this console, an admin key records only the answers that it downloads.",
];

function settingsForm(now, onSubmit) {
  const id = h("input", { value: now.id ?? "", autocapitalize: "off", spellcheck: false });
  const days = numberInput({ min: 0, value: now.days ?? "", placeholder: "for ever" });
  const sample = percentInput(now.sample);
  const read = () => ({
    id: id.value || null,
    days: days.value ? days.valueAsNumber : null,
    sample: sample.valueAsNumber / 100,
  });
  return form(
    () => onSubmit(read()),
    h(
      "div.fields.wide",
      {},
      field("Id column", id, "It names each row. Without one, ids are made up."),
      field("Days to keep", days, "Older decisions are erased."),
      field("Share to record (%)", sample),
    ),
    h("div.actions", {}, submit(now.enabled ? "Save the settings" : "Start recording")),
  );
}

/** Whether decisions are recorded, with the controls that start, change and stop that. */
export function recordingCard(model) {
  const [trouble, body] = [h("div"), h("div.stack")];
  const load = () =>
    show(body, async () => content(await get(modelPath(model.name, "/recording"))), null);

  async function change(method, json, done) {
    await write(model.name, model.live, { method, route: "/recording", json, keepsLive: true });
    toast(done);
    await load();
    body.querySelector("button")?.focus({ preventScroll: true });
  }

  async function save(now, settings) {
    const { days } = settings;
    if (days !== null && days < (now.days ?? Infinity)) {
      const text = "Any that are older already are erased now. This cannot be undone.";
      const question = `Erase decisions after ${plural(days, "day")}?`;
      if (!(await confirmed(question, text, "Set the limit"))) return;
    }
    await change("PUT", settings, "Recording is on");
  }

  async function stop() {
    const text = "New decisions will leave no record. Those already recorded are kept.";
    if (!(await confirmed("Stop recording?", text, "Stop"))) return;
    await change("DELETE", undefined, "Recording is off");
  }

  function content(now) {
    const settings = settingsForm(now, (asked) => show(trouble, () => save(now, asked), null));
    if (!now.enabled) {
      const text =
        "Recording is off. While it is on, each row is stored before it is answered, and a " +
        "request fails if that cannot be done.";
      return [note(text), settings];
    }
    return [
      h(
        "div.actions.spread",
        {},
        h("p", {}, h("span.badge.live", {}, "on"), " ", description(now)),
        button("Stop recording", () => show(trouble, stop, null)),
      ),
      h("details", {}, h("summary", {}, "Recording settings"), settings),
    ];
  }

  load();
  return card("Recording", trouble, body);
}
