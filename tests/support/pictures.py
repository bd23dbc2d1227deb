"""Reading a plot back, as someone looking at it would."""

import io
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from decisor.plotting.style import tint


def rgb(colour):
    return np.array(list(bytes.fromhex(colour[1:])))


def texts(svg):
    """Every piece of text in an SVG, which must be well formed."""
    root = ElementTree.fromstring(svg)
    return ["".join(each.itertext()) for each in root.iter("{http://www.w3.org/2000/svg}text")]


def patch_at(png, facts, x, y, reach=0):
    """The RGB pixels around a point given in the user's units, or as a category."""
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), dtype=int)
    frame = facts["frame"]
    across = frame["left"] + _place(facts["x"], x) * frame["width"]
    down = frame["top"] + (1 - _place(facts["y"], y)) * frame["height"]
    row, column = int(down * pixels.shape[0]), int(across * pixels.shape[1])
    return pixels[row - reach : row + reach + 1, column - reach : column + reach + 1].reshape(-1, 3)


def class_at(png, facts, x, y):
    """The index of the class whose tint is at a point; None for hatching, ink or a line."""
    patch = patch_at(png, facts, x, y, reach=1)
    for index in range(len(facts["colours"])):
        if (patch == rgb(tint(index))).all():
            return index
    return None


def _place(axis, value):
    if axis is None:
        return value
    if "categories" in axis:
        return (axis["categories"].index(value) + 0.5) / len(axis["categories"])
    low, high = axis["range"]
    return (value - low) / (high - low)
