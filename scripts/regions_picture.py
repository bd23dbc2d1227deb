"""Remake docs/images/regions.png: python -m scripts.regions_picture"""

import json
from pathlib import Path

from decisor import Classifier
from decisor.plotting import View
from decisor.plotting.plot import plot

ROOT = Path(__file__).parents[1]

if __name__ == "__main__":
    model = Classifier(json.loads((ROOT / "examples/regions.json").read_bytes()))
    view = View(format="png", x_range=(-3, 8), y_range=(-1.7, 6))
    (ROOT / "docs/images/regions.png").write_bytes(plot(model, view).image)
