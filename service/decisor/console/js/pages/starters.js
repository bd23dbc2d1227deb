const ROW_OF_WEIGHTS =
  "Each row of `weights` is the function of one class: a weight for each feature, then the free " +
  "term. So `[1, 1, -1]` is d(x) = 1·x1 + 1·x2 − 1. ";

/** The documents that Write a model starts from, each with a `help` text that explains it. */
export const STARTERS = [
  {
    title: "Linear functions, highest wins",
    help: `${ROW_OF_WEIGHTS}The class with the highest d(x) wins.`,
    document: {
      kind: "linear",
      rule: "argmax",
      classes: ["a", "b", "c"],
      weights: [
        [-1, 1, 0],
        [1, 1, -1],
        [0, -1, 0],
      ],
    },
  },
  {
    title: "Linear functions, one against the rest",
    help: `${ROW_OF_WEIGHTS}A class wins where its d(x) is the only positive one.`,
    document: {
      kind: "linear",
      rule: "one_vs_rest",
      classes: ["a", "b", "c"],
      weights: [
        [-1, 1, 0],
        [1, 1, -1],
        [0, -1, -1],
      ],
    },
  },
  {
    title: "Minimum distance",
    help:
      "Each row of `prototypes` is a point, and `labels` gives the class of each. The class of " +
      "the nearest point wins.",
    document: {
      kind: "distance",
      prototypes: [
        [0, 0],
        [6, 0],
        [2, 5],
      ],
      labels: ["a", "b", "c"],
    },
  },
  {
    title: "Nearest neighbours",
    help:
      "Each row of `samples` is an example, and `labels` gives the class of each. The `k` " +
      "nearest examples vote.",
    document: {
      kind: "knn",
      k: 3,
      samples: [
        [0, 0],
        [1, 2],
        [2, 1],
        [4, 4],
        [5, 2],
        [6, 5],
      ],
      labels: ["a", "a", "a", "b", "b", "b"],
    },
  },
  {
    title: "Bayes, least risk",
    help:
      "`priors` and `means` have one entry for each class. In `loss`, the row is the true class " +
      "and the column is the decision, so a missed fraud costs 5. The least expected loss wins.",
    document: {
      kind: "bayes",
      classes: ["ok", "fraud"],
      priors: [0.9, 0.1],
      loss: [
        [0, 1],
        [5, 0],
      ],
      likelihood: {
        type: "gaussian",
        means: [
          [0, 0],
          [2, 2],
        ],
        covariance: [
          [1, 0],
          [0, 1],
        ],
      },
    },
  },
];
