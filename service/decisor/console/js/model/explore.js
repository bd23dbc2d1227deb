import { h } from "../core/dom.js";
import { hasText } from "./features.js";
import { plotCard } from "./plot.js";
import { policyCard } from "./policy.js";
import { sampleCard } from "./sample.js";

/** The plot, one sample and the unsaved decision settings, kept in step with each other. */
export function exploreTab(model) {
  if (!model.admin) return h("div.narrow", {}, sampleCard(model).element);
  if (hasText(model)) {
    const sample = sampleCard(model);
    return h("div.stack.narrow", {}, sample.element, policyCard(model, sample.decideBy));
  }
  const plot = plotCard(model, {
    onDraw: (drawn) => sample.followPlot(drawn),
    onPick: (values) => sample.set(values),
  });
  const sample = sampleCard(model, { onChange: plot.moveTo, onAnswer: plot.showAnswer });
  const policy = policyCard(model, (options) => {
    plot.decideBy(options);
    sample.decideBy(options);
  });
  // On one column the settings come next to the plot, so that both are in view while they change.
  const cards = matchMedia("(width < 72rem)").matches
    ? [policy, sample.element]
    : [sample.element, policy];
  return h("div.explore", {}, plot.element, h("div.stack", {}, cards));
}
