"""scikit-learn behind BentoML."""

import bentoml
import joblib
import numpy as np


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Linear:
    def __init__(self) -> None:
        self.model = joblib.load("linear.joblib")

    @bentoml.api
    async def rows(self, samples: np.ndarray) -> dict:
        return {"labels": self.model.predict(samples).tolist()}

    @bentoml.api
    async def probabilities(self, samples: np.ndarray) -> dict:
        shares = self.model.predict_proba(samples)
        return {"labels": shares.argmax(axis=1).tolist(), "probabilities": shares.tolist()}
