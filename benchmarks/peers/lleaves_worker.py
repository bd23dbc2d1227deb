"""Compiles a LightGBM model with lleaves, saves its labels, then predicts for each input line."""

import sys

import lleaves
import numpy as np

model_path, compiled_path, samples_path, labels_path = sys.argv[1:]
model = lleaves.Model(model_path)
model.compile(cache=compiled_path, raw_score=True)  # labels need no probabilities
samples = np.load(samples_path)


def labels() -> np.ndarray:
    scores = model.predict(samples)
    return scores.argmax(axis=1) if scores.ndim == 2 else scores > 0


np.save(labels_path, labels().astype(int))
print(flush=True)
for _ in sys.stdin:
    labels()
    print(flush=True)
