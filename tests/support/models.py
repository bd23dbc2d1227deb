"""Seeded linear and Bayes models, and rows for them, on awkward kinds of data."""

from math import comb

import numpy as np

RULES = ["two_class", "one_vs_rest", "pairwise", "argmax"]
BASES = ["polynomial", "terms", "rbf"]
LIKELIHOODS = ["covariance", "covariances", "variances", "mixture", "naive", "multinomial", "given"]
LIKELIHOODS += ["factors", "scales"]  # of the type low_rank
FORMS = RULES + BASES + LIKELIHOODS
TERMS = [
    "x1^2 + x2^2",
    "sin(x1) - cos(x2)*x3",
    "exp(-abs(x1 - x2))/3",
    "log(1 + x3^2) * tanh(x1)",
    "sqrt(abs(x2)) - 0.1*x1^3",
    "x1/(2 + x2) + tan(x3/4)",
    "abs(x1)^0.3 - 2^-x2",
]
DATA = [
    "plain",
    "grid",  # small whole numbers, so many exact ties and duplicates
    "offset",  # 1e9 from the origin
    "standardised",  # the same, with `center` and `scale`
    "units",  # each feature in a unit of its own, from 1e-60 to 1e60
    "collinear",  # covariances with a condition number of 1e11
    "apart",  # one class is 1e9 from the others
    "categories",
]


def applies(form, data):
    if form == "given":
        return data in ("plain", "grid", "units")
    if data == "collinear":
        return form in ("covariance", "covariances", "mixture")
    if data in ("offset", "apart"):
        return form not in ("polynomial", "terms", "multinomial")
    return True


class Maker:
    def __init__(self, form, data, seed=0, width=3, count=3):
        self.form, self.data = form, data
        self.random = np.random.default_rng([seed, FORMS.index(form), DATA.index(data)])
        self.count = 2 if form == "two_class" else count
        self.numeric = self.count if form == "given" else width
        self.width = self.numeric + 3 * (data == "categories")
        self.offset = 1e9 if data == "offset" else 0.0
        self.units = np.ones(self.width)
        if data == "units" and form not in ("rbf", "terms", "multinomial"):
            self.units = 10.0 ** self.random.integers(-60, 60, self.width)
        if form == "given":
            self.units[:] = self.units[0]
        self.mixing = np.eye(self.width)
        if data == "collinear":
            self.mixing[:, -1] = [1.0] * (self.width - 1) + [1e-5]
        self.model = {"classes": [f"c{i}" for i in range(self.count)]}
        self.model |= self._bayes() if form in LIKELIHOODS else self._linear()
        if data in ("standardised", "categories"):
            self.model["features"] = self._features()

    def draw(self, *shape):
        if self.data == "grid":
            return self.random.integers(-2, 3, shape).astype(float)
        return self.random.normal(size=shape)

    def points(self, count):
        return self.draw(count, self.width) @ self.mixing * self.units + self.offset

    def rows(self, count):
        x = self.points(count)[:, : self.numeric]
        if self.form in ("multinomial", "given"):
            x = abs(x)
        if self.data == "standardised":
            x = x * 0.3 + 1e9
        if self.data != "categories":
            return x.tolist()
        cells = np.where(self.random.random(x.shape) < 0.1, None, x).tolist()
        return [[*row, ["a", "b", "c", None][self.random.integers(4)]] for row in cells]

    def _features(self):
        if self.data == "standardised":
            return [{"name": f"f{i}", "center": 1e9, "scale": 0.3} for i in range(self.width)]
        numeric = [{"name": f"f{i}", "fill": 0.25} for i in range(self.numeric)]
        return [*numeric, {"name": "kind", "categories": ["a", "b", "c"], "fill": "b"}]

    def _means(self, count):
        means = self.points(count)
        if self.data == "apart":
            means[-1] += 1e9
        return means

    def _linear(self):
        rule = self.form if self.form in RULES else "argmax"
        functions = comb(self.count, 2) if rule in ("two_class", "pairwise") else self.count
        model = {"kind": "linear", "rule": rule}
        if rule in ("two_class", "argmax"):
            model["link"] = "logistic"
        if self.form == "polynomial":
            model["basis"] = {"type": "polynomial", "degree": 3}
            weights = self.draw(functions, comb(self.width + 3, 3)) / 4
        elif self.form == "terms":
            model["basis"] = {"type": "terms", "terms": TERMS}
            model["features"] = [{"name": f"f{i}"} for i in range(self.width)]
            weights = self.draw(functions, len(TERMS) + 1)
        elif self.form == "rbf":
            model["basis"] = {"type": "rbf", "centers": self._means(5).tolist(), "gamma": 0.3}
            weights = self.draw(functions, 6) * [4, 4, 4, 4, 4, 0.25]
        else:
            slopes = self.draw(functions, self.width) / self.units
            free = self.draw(functions) / 2 - slopes.sum(axis=1) * self.offset
            free[-1] -= 1e9 * (self.data == "apart")
            weights = np.column_stack([slopes, free])
        return model | {"weights": weights.tolist()}

    def _covariance(self):
        if self.data == "grid":
            return np.diag(self.random.choice([1.0, 1.0, 4.0], self.width)).tolist()
        root = (np.eye(self.width) + self.draw(self.width, self.width) / self.width) @ self.mixing
        matrix = root.T @ root * np.outer(self.units, self.units)
        return (np.tril(matrix) + np.tril(matrix, -1).T).tolist()

    def _chances(self, *shape):
        weights = abs(self.draw(*shape))
        weights[..., 0] += 1
        return (weights / weights.sum(axis=-1, keepdims=True)).tolist()

    def _likelihood(self):
        form, count = self.form, self.count
        means = self._means(count)
        matrices = [self._covariance() for _ in range(count)]
        variances = np.diagonal(matrices, axis1=1, axis2=2)
        if form == "given":
            return {"type": form}
        if form == "multinomial":
            return {"type": form, "probabilities": self._chances(count, self.width)}
        if form in ("factors", "scales"):
            spread = {"variances": variances[0], "factors": self.draw(2, self.width) * self.units}
            spread |= {"scales": abs(self.draw(count, 2))} if form == "scales" else {}
            fields = {name: values.tolist() for name, values in spread.items()}
            return {"type": "low_rank", "means": means.tolist(), **fields}
        if form == "mixture":
            components = [
                [
                    {"weight": weight, "mean": mean.tolist(), "covariance": self._covariance()}
                    for weight, mean in zip(self._chances(size), self._means(size), strict=True)
                ]
                for size in [2, 3, *[1] * (count - 2)]
            ]
            return {"type": form, "components": components}
        if form == "naive":
            features = [
                {"type": "gaussian", "means": m.tolist(), "variances": v.tolist()}
                for m, v in zip(means.T, variances.T, strict=True)
            ][: self.numeric]
            if self.data == "categories":
                features.append({"type": "categorical", "probabilities": self._chances(count, 3)})
            return {"type": form, "features": features}
        spread = {"covariance": matrices[0], "covariances": matrices}.get(form, variances.tolist())
        return {"type": "gaussian", "means": means.tolist(), form: spread}

    def _bayes(self):
        priors = {} if self.data == "grid" else {"priors": self._chances(self.count)}
        return {"kind": "bayes", "likelihood": self._likelihood(), **priors}

    def options(self):
        """Every setting that applies to the model, one request at a time."""
        yield {}
        if self.form in ("one_vs_rest", "pairwise"):
            return
        loss = self.random.integers(1, 4, (self.count,) * 2) * (1 - np.eye(self.count))
        yield {"loss": loss.tolist(), "reject": {"cost": 0.7}}
        yield {"reject": {"min_probability": 0.6}}
        yield {"reject": {"cost": 0.25}}
        if self.form in LIKELIHOODS:
            yield {"priors": [0.5, 0.5] + [0.0] * (self.count - 2)}
        if self.form in LIKELIHOODS[:5]:
            yield {"reject": {"max_distance": 2.0}}
