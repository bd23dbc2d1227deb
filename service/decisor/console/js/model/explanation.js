import { h, note, typed } from "../core/dom.js";
import { count, figure } from "../core/format.js";
import { figureCell, table } from "../parts/table.js";

const PAGE = 10;
const MOST_FUNCTIONS = 4;

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Each term's part in the best classes' scores. Under `pairwise`, in the best class's pairs. */
function contributionTable({ classes, scores: [scores] }, { terms, contributions, pairs }) {
  const ranked = classes.map((_, index) => index).sort((a, b) => scores[b] - scores[a]);
  const functions = (
    pairs
      ? pairs
          .map(({ between }, row) => ({ between, parts: contributions[row] }))
          .filter(
            ({ between }) => pairs.length <= MOST_FUNCTIONS || between.includes(classes[ranked[0]]),
          )
      : ranked.map((index) => ({ between: [classes[index]], parts: contributions[index] }))
  ).slice(0, MOST_FUNCTIONS);
  const size = (term) => Math.abs(functions[0].parts[term]);
  const rows = terms
    .map((_, term) => term)
    .sort((a, b) => size(b) - size(a))
    .map((term) => [
      term === terms.length - 1 ? "free term" : typed(terms[term]),
      ({ parts }) => parts[term],
    ]);
  const heading = ({ between: [first, second] }) => [
    typed(first),
    second !== undefined && [" over ", typed(second)],
  ];
  return [
    note("What each term adds to the score."),
    table(
      "Contributions",
      ["Term", ...functions.map(heading)],
      [[h("strong", {}, "Sum"), ({ parts }) => sum(parts)], ...rows],
      ([name, valueIn]) => [name, ...functions.map((each) => figureCell(figure(valueIn(each))))],
      PAGE,
    ),
  ];
}

function neighborTable(what, neighbors, tied) {
  if (neighbors[0].distance == null) {
    // A classify key is told only their classes.
    const groups = [...Map.groupBy(neighbors, ({ label }) => label)];
    return table(`Nearest ${what}s`, ["Class", `Nearest ${what}s`], groups, ([label, members]) => [
      typed(label),
      figureCell(count(members.length)),
    ]);
  }
  return [
    table(
      `Nearest ${what}s`,
      [`Nearest ${what}`, "Class", "Distance"],
      neighbors,
      ({ index, id, words, label, distance }) => [
        [id == null ? `index ${index}` : typed(id), words && note(typed(words.join(", ")))],
        typed(label),
        figureCell(figure(distance)),
      ],
      PAGE,
    ),
    tied && note(`Examples tied at the last distance (${count(tied)}) share the remaining votes.`),
  ];
}

function likelihoodTable(
  { classes },
  { log_likelihoods: logs, log_likelihood_ratio, likelihood_ratio, threshold },
) {
  const ratio =
    likelihood_ratio || log_likelihood_ratio === null
      ? figure(likelihood_ratio)
      : `exp(${figure(log_likelihood_ratio)})`;
  return [
    threshold != null &&
      note(
        `The likelihood ratio is ${ratio}. Above ${figure(threshold)} it means `,
        typed(classes[0]),
        ", and below, ",
        typed(classes[1]),
        ".",
      ),
    table(
      "Likelihoods",
      ["Class", "Log-likelihood"],
      classes,
      (name, index) => [typed(name), figureCell(logs[index] === null ? "−∞" : figure(logs[index]))],
      PAGE,
    ),
  ];
}

function ruleTable({ between: [best, second], rules }) {
  return [
    note("The trees that do most to put ", typed(best), " ahead of ", typed(second), "."),
    table("Rules", ["Tree", "Way to the leaf", "Lead"], rules, ({ tree, conditions, lead }) => [
      count(tree),
      conditions.length ? conditions.map((each) => h("div", {}, typed(each))) : "every sample",
      figureCell(figure(lead)),
    ]),
  ];
}

export function explanation(classified) {
  const [reasons] = classified.explanation;
  if (!reasons) return note("The rule was never reached, so there is nothing to explain.");
  if (reasons.contributions) return contributionTable(classified, reasons);
  if (reasons.rules) return ruleTable(reasons);
  if (reasons.neighbors) return neighborTable("example", reasons.neighbors, reasons.tied);
  if (reasons.prototype) return neighborTable("prototype", [reasons.prototype]);
  return likelihoodTable(classified, reasons);
}
