"""The versions that the fixtures of released formats hold, with rows and their labels."""

# Large enough to be stored in several chunks.
GRID = {
    "kind": "knn",
    "samples": [[x, y / 4] for x in range(80) for y in range(80)],
    "labels": ["west"] * 3200 + ["east"] * 3200,
}
PLANE = {"kind": "linear", "classes": [True, False], "rule": "two_class", "weights": [[1, -1, 0]]}
CENTRES = {
    "kind": "distance",
    "features": [{"name": "size", "scale": 2}, {"name": "colour", "categories": ["red", "blue"]}],
    "prototypes": [[0, 1, 0], [4, 0, 1]],
    "labels": [1, 2],
    "metadata": {"\0": ["Класс 1", None, 2**63], "parts": []},
}
FRAUD = {
    "kind": "bayes",
    "classes": ["ok", "fraud"],
    "priors": [0.99, 0.01],
    "loss": [[0, 1], [50, 0]],
    "likelihood": {"type": "gaussian", "means": [[0, 0], [2, 2]], "covariance": [[1, 0], [0, 1]]},
}
# Version 2 of "grid" was pruned, and "deleted" had one version.
STORED = [
    ("grid", 1, GRID, [[3, 3], [70, 3]], ["west", "east"]),
    ("grid", 3, GRID | {"k": 5}, [[3, 3], [70, 3]], ["west", "east"]),
    ("plane", 1, PLANE, [[2, 1], [1, 2]], [True, False]),
    ("centres", 1, CENTRES, [[1, "red"], [7, "blue"]], [1, 2]),
    ("fraud", 1, FRAUD, [[1, 1], [1.2, 1.2]], ["ok", "fraud"]),
]
