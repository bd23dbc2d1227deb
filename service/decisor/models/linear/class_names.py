"""Class names as examples. With few rows, "card_arrival" tells an encoder much about its class."""

import re

import numpy as np

from decisor.engine.scorer import Block
from decisor.engine.sparse import stacked
from decisor.features.samples import Samples
from decisor.models.problem import Problem
from decisor.table import Floats, Indices

_WORD_BREAK = re.compile(r"[_./:-]+|(?<=[a-z])(?=[A-Z])")
_FEW_ROWS = 20  # for each class; with more, one more example changes little
_MIN_MATCHES = 5  # fewer names could match their classes by chance


def with_class_names(problem: Problem) -> tuple[Block, Indices]:
    """The encoded rows and their labels, with a row for each class's name if the names are apt.

    This applies only where the one feature is a text with an embedding. All names are used or
    none, since a class without its name would lose rows to the others.
    """
    encoder, classes = problem.encoder, problem.classes
    block = encoder.encode_coded(problem.data.samples(encoder))
    is_few = len(classes) >= _MIN_MATCHES and problem.data.rows < _FEW_ROWS * len(classes)
    if not (is_few and problem.options.encoder and len(encoder.features) == 1):
        return block, problem.labels
    words = np.array([[_WORD_BREAK.sub(" ", str(name))] for name in classes], object)
    names = encoder.encode_coded(Samples(len(words), [words]))
    means = np.array([block.x[rows].mean(axis=0) for rows in problem.members])
    if not _are_apt(names.x, means):
        return block, problem.labels
    problem.note("The classes' names describe their texts, so each was learned as an example too.")
    block.x = np.vstack([block.x, names.x])
    if block.sparse is not None and names.sparse is not None:
        block.sparse = stacked([block.sparse, names.sparse])
    return block, np.append(problem.labels, np.arange(len(classes)))


def _are_apt(names: Floats, means: Floats) -> bool:
    """Whether most names are nearer to the mean of their own class than to any other's."""
    similarities = np.nan_to_num(names @ means.T / np.linalg.norm(means, axis=1))
    matches = int((similarities.argmax(axis=1) == np.arange(len(names))).sum())
    return matches >= _MIN_MATCHES and 2 * matches > len(names)
