"""Callers that share an engine call get exactly what they would get alone."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from decisor.classifier import Classifier
from decisor.classify_options import parse_options
from decisor.errors import InvalidError, LimitError
from decisor.limits import UNRESTRICTED, Limits, RequestContext
from decisor.operations import batching, scheduler
from decisor.table import as_table
from tests.support.http import NEAREST, REGIONS

SCORES = parse_options({"include": ["scores"]})
COLOURS = {
    "kind": "linear",
    "classes": ["a", "b"],
    "rule": "two_class",
    "features": ["size", {"name": "colour", "categories": ["red", "blue"]}],
    "weights": [[1, 2, -2, 0]],
}


class Watched(Classifier):
    """Notes the size of each engine call, and can hold calls up."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.calls, self.gate = [], threading.Event()
        self.gate.set()

    def run_samples(self, samples, *arguments):
        self.calls.append(samples.rows)
        assert self.gate.wait(60)
        return super().run_samples(samples, *arguments)


@pytest.fixture
def batcher():
    with ThreadPoolExecutor(2) as pool:
        yield batching.Batcher(pool, scheduler.is_large_batch)


def together(batcher, classifier, requests, context=UNRESTRICTED):
    async def call(samples, options):
        return await batcher.run(options.key, classifier, as_table(samples), options, context)

    async def everyone():
        return await asyncio.gather(*(call(*each) for each in requests), return_exceptions=True)

    return asyncio.run(everyone())


def seen(result):
    scores = None if result.scores is None else np.nan_to_num(result.scores, nan=-99).tolist()
    return result.labels, result.undecided, scores


@pytest.mark.parametrize("model", [REGIONS, NEAREST], ids=lambda model: model["kind"])
def test_one_call_gives_each_caller_its_own_rows(batcher, model):
    random = np.random.default_rng(1)
    batches = [random.integers(0, 7, (random.integers(1, 4), 2)).tolist() for _ in range(40)]
    batches += [[[None, 1]], [[1e308, -1e308]], [{"x2": 5, "x1": 6}]]
    classifier = Watched(model)
    results = together(batcher, classifier, [(batch, SCORES) for batch in batches])
    assert classifier.calls == [sum(map(len, batches))]
    alone = [Classifier(model).classify(batch, include=["scores"]) for batch in batches]
    assert list(map(seen, results)) == list(map(seen, alone))


def test_categories_are_shared_too(batcher):
    batches = [[[1, "red"]], [{"colour": "blue", "size": 1}], [[1, "green"], [3, "blue"]]]
    classifier = Watched(COLOURS)
    results = together(batcher, classifier, [(batch, SCORES) for batch in batches])
    assert classifier.calls == [4]
    assert [result.labels for result in results] == [["a"], ["b"], [None, "a"]]


def test_different_options_are_kept_apart(batcher):
    options = [{}, {"resolve": True}, {"include": ["scores"]}]
    requests = [([[3, 4]], parse_options(each)) for each in options]
    results = together(batcher, Classifier(REGIONS), requests)
    assert [result.labels for result in results] == [[None], ["W2"], [None]]
    assert [result.scores is None for result in results] == [True, True, False]


def test_bad_input_neither_fails_nor_slows_the_others(batcher):
    classifier = Watched(REGIONS)
    batches = [[[6, 5]], [[1, 2, 3]], [[1, "x"]], [[0, 3]]]
    first, wide, text, last = together(batcher, classifier, [(each, SCORES) for each in batches])
    assert (first.labels, last.labels, classifier.calls) == (["W2"], ["W1"], [2])
    assert isinstance(wide, InvalidError)
    assert isinstance(text, InvalidError)


def test_limits_apply_to_each_caller_not_to_the_sum(batcher):
    classifier, context = Classifier(REGIONS), RequestContext(Limits(answer_bytes=300))
    requests = [([[6, 5]] * rows, SCORES) for rows in (2, 2, 2, 16)]
    *small, large = together(batcher, classifier, requests, context)
    assert [result.labels for result in small] == [["W2", "W2"]] * 3
    assert isinstance(large, LimitError)


def test_callers_gather_behind_a_running_call_and_one_may_leave(batcher, monkeypatch):
    monkeypatch.setattr(scheduler, "_LOOP_WORK", 0)
    classifier = Watched(REGIONS)
    classifier.gate.clear()

    async def scene():
        answers = []
        for row in [6, 5], [0, 3], [2, 0], [6, 5]:
            answers.append(
                batcher.run(SCORES.key, classifier, as_table([row]), SCORES, UNRESTRICTED)
            )
            await asyncio.sleep(0.001)
        answers.pop(1).cancel()
        classifier.gate.set()
        return [(await answer).labels for answer in answers]

    assert asyncio.run(scene()) == [["W2"], ["W3"], ["W2"]]
    assert classifier.calls == [1, 3]


def test_callers_that_come_straight_back_join_those_that_wait(batcher, monkeypatch):
    monkeypatch.setattr(scheduler, "_LOOP_WORK", 0)
    classifier = Watched(REGIONS)
    classifier.gate.clear()

    async def caller(requests):
        for _ in range(requests):
            await batcher.run(SCORES.key, classifier, as_table([[6, 5]]), SCORES, UNRESTRICTED)
            await asyncio.sleep(0)

    async def scene():
        early = asyncio.gather(*(caller(3) for _ in range(4)))
        await asyncio.sleep(0.001)
        late = asyncio.gather(*(caller(2) for _ in range(4)))
        await asyncio.sleep(0)
        classifier.gate.set()
        await asyncio.gather(early, late)

    asyncio.run(scene())
    assert classifier.calls == [4, 8, 8]


def test_a_middling_batch_is_shared_only_if_it_is_cheap():
    examples = np.random.default_rng(0).normal(size=(5000, 32))
    costly = Classifier({"kind": "knn", "k": 1, "samples": examples, "labels": [0, 1] * 2500})
    assert [scheduler.can_share(costly, rows, SCORES) for rows in (0, 16, 100)] == [
        False,
        True,
        False,
    ]
    assert [scheduler.can_share(Classifier(REGIONS), rows, SCORES) for rows in (100, 200)] == [
        True,
        False,
    ]
