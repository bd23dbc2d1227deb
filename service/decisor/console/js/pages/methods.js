const K = { name: "k", label: "Neighbours (k)", min: 1, step: 1 };
const LINEAR = [
  { name: "degree", label: "Polynomial degree", min: 1, step: 1 },
  { name: "penalty", label: "Penalty", min: 0 },
];
const SHRINKAGE = { name: "shrinkage", label: "Shrinkage, 0 to 1", min: 0, max: 1 };

/** The fitting methods, each with the numeric options that people most often set. */
export const METHODS = [
  {
    id: "auto",
    title: "auto: compare, and keep the best",
    options: [{ name: "seconds", label: "Seconds to compare for", min: 0.1 }],
  },
  { id: "lda", title: "lda: Gaussians, one covariance", options: [SHRINKAGE] },
  { id: "qda", title: "qda: Gaussians, a covariance each", options: [SHRINKAGE] },
  { id: "naive_bayes", title: "naive_bayes: independent features", options: [SHRINKAGE] },
  {
    id: "mixture",
    title: "mixture: several Gaussians each",
    options: [{ name: "components", label: "Components per class", min: 1, step: 1 }, SHRINKAGE],
  },
  { id: "multinomial", title: "multinomial: for counts", options: [] },
  { id: "logistic", title: "logistic: linear, with probabilities", options: LINEAR },
  { id: "svm", title: "svm: linear, widest margin", options: LINEAR },
  { id: "least_squares", title: "least_squares: linear", options: LINEAR },
  { id: "perceptron", title: "perceptron: linear", options: LINEAR },
  { id: "knn", title: "knn: nearest neighbours", options: [K] },
  { id: "centroid", title: "centroid: nearest class mean", options: [] },
  {
    id: "prototypes",
    title: "prototypes: several centres each",
    options: [{ name: "per_class", label: "Prototypes per class", min: 1, step: 1 }],
  },
];
