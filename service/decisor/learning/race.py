"""A race: candidates are fitted fold by fold, and judged on held-out rows after calibration."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from decisor.classify_options import Options
from decisor.errors import DecisorError, InvalidError, LimitError
from decisor.features.dataset import Dataset
from decisor.learning.folds import Fold
from decisor.learning.methods import METHODS
from decisor.learning.model import Model, fit_fold
from decisor.learning.options import FitOptions
from decisor.limits import Limits
from decisor.models.calibration import Calibration, calibrate
from decisor.models.document import Reject
from decisor.models.problem import parallel_map
from decisor.table import Floats, Indices

_TIER = 100  # candidates whose ranks are in the same hundred are about equally flexible
_RULED_OUT = -700.0  # the log probability of a class that a model rules out, or never saw
_LARGEST_LOG_LOSS = 12.0  # of one row, so that no single row decides the race
# In standard errors of the difference between two candidates on the same rows:
_CLEARLY = 2.5  # a candidate this far behind is dropped
_PROBABLY = 1.5  # a larger lead in average loss wins, whatever the log loss says
_NOISE = 0.5  # a simpler candidate still wins if it is only this far behind in log loss


@dataclass(eq=False)
class Candidate:
    rank: int  # lower for a simpler model: see `Candidates` in `models/method.py`
    settings: dict[str, Any]  # `method` and its options
    tuned: dict[str, Any] = field(default_factory=dict)  # see `Problem.tuned`
    models: dict[int, Model] = field(default_factory=dict)  # by fold, not calibrated
    scores: dict[int, Floats] = field(default_factory=dict)  # their held-out log probabilities


class Standing(NamedTuple):
    """How a calibrated candidate did. The arrays have an entry for each held-out row."""

    candidate: Candidate
    calibration: Calibration
    log_losses: Floats
    costs: Floats  # under the loss in force
    decided: Indices  # -1 for no label
    rows: Indices


class Race:
    """Every fold must have at least two classes to train on, and hold out only those classes."""

    def __init__(self, data: Dataset, folds: dict[int, Fold], options: FitOptions, limits: Limits):
        self.data, self.folds, self._options, self._limits = data, folds, options, limits
        self.frequencies = np.bincount(data.labels) / data.rows
        self._neutral = Calibration(1.0, np.zeros(len(data.classes)))
        self.failures: list[DecisorError] = []
        self.fit_cells = 20 * data.cells  # a fit's work, since it passes over its cells many times

    def run(self, candidates: list[Candidate], folds: Sequence[int], deadline: float) -> bool:
        """Fit the candidates on these folds. Gives false if the deadline cut that short.

        The deadline applies only once some candidate has a result.
        """
        in_time = True

        def attempt(job: tuple[Candidate, int]) -> None:
            nonlocal in_time
            candidate, fold = job
            limit = deadline if any(each.scores for each in candidates) else math.inf
            try:
                if monotonic() > limit:
                    raise TimeoutError
                self.fit(candidate, fold, limit)
            except TimeoutError:
                in_time = False
            except (InvalidError, LimitError) as error:
                self.failures.append(error)

        # A candidate's first fold comes before its others, since they reuse what it tuned.
        jobs = [(candidate, fold) for candidate in sorted(candidates, key=_turn) for fold in folds]
        first = [job for job in jobs if not job[0].scores and job[1] == folds[0]]
        for batch in (first, [job for job in jobs if job not in first]):
            if batch:
                parallel_map(attempt, batch, self.fit_cells)
        return in_time

    def fit(self, candidate: Candidate, index: int, deadline: float = math.inf) -> None:
        data, fold, tuned = self.data, self.folds[index], deepcopy(candidate.tuned)
        options = self._options.model_copy(update=candidate.settings)
        model = fit_fold(data, fold, options, self._limits, tuned, deadline)
        assert model is not None
        known = self._known(model)
        model = self.calibrated(model)
        classifier, priors = model.compile(self._limits), self.frequencies[known]
        request = Options.model_construct(
            include=("probabilities",),
            reject=Reject(),
            priors=priors / priors.sum() if classifier.document.has_priors else None,
        )
        result = classifier.run_samples(data.take(fold.held).samples(classifier.encoder), request)
        assert result.probabilities is not None
        scores = np.full((len(fold.held), len(data.classes)), _RULED_OUT)
        scores[:, known] = np.log(np.maximum(result.probabilities, math.exp(_RULED_OUT)))
        candidate.tuned, candidate.models[index], candidate.scores[index] = tuned, model, scores

    def calibrated(self, model: Model, calibration: Calibration | None = None) -> Model:
        """Without a `calibration`, this only gives probabilities to a model that has none."""
        calibration = calibration or self._neutral
        apply = METHODS[model.document["metadata"]["fit"]["method"]].calibrated
        assert apply is not None
        own = calibration._replace(biases=calibration.biases[self._known(model)])
        return model._replace(document=apply(model.document, own))

    def _known(self, model: Model) -> Indices:
        positions = {label: at for at, label in enumerate(self.data.classes)}
        return np.array([positions[label] for label in model.document["classes"]])

    def standing(self, candidate: Candidate, folds: Sequence[int]) -> Standing:
        rows = np.concatenate([self.folds[fold].held for fold in folds])
        scores = np.concatenate([candidate.scores[fold] for fold in folds])
        truth, scored = self.data.labels[rows], ~np.isnan(scores).any(axis=1)
        scores[~scored] = np.log(self.frequencies)
        calibration = self._neutral
        if len(np.unique(truth[scored])) > 1:
            with_biases = "priors" not in candidate.models[folds[0]].document
            calibration = calibrate(scores[scored], truth[scored], self.frequencies, with_biases)
        logs = calibration.log_probabilities(scores)
        log_losses = np.minimum(-logs[np.arange(len(rows)), truth], _LARGEST_LOG_LOSS)
        decided, costs = self._decide(np.exp(logs), truth, scored)
        return Standing(candidate, calibration, log_losses, costs, decided, rows)

    @np.errstate(all="ignore")
    def _decide(self, probabilities: Floats, truth: Indices, scored: Any) -> tuple[Indices, Floats]:
        """Each row's class, or -1, and what that decision costs.

        Of `reject`, only `cost` applies. A probability threshold would favour overconfident models.
        """
        loss, reject = self._options.loss_matrix, self._options.reject
        if self._options.priors is not None:
            probabilities = probabilities * (np.array(self._options.priors) / self.frequencies)
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        risks = 1 - probabilities if loss is None else probabilities @ loss
        decided = np.where(scored, risks.argmin(axis=1), -1)
        costs = 1.0 * (decided != truth)
        if loss is not None:
            costs = np.where(scored, loss[truth, decided], loss.max(axis=1)[truth])
        if reject and reject.cost is not None:
            abstains = scored & (risks.min(axis=1) > reject.cost)
            decided[abstains], costs[abstains] = -1, reject.cost
        return decided, costs

    def standings(self, candidates: list[Candidate], folds: Sequence[int]) -> list[Standing]:
        """The standings of the candidates that have run all these folds, simplest first."""
        complete = [each for each in candidates if each.scores.keys() >= set(folds)]
        return list(map(partial(self.standing, folds=folds), complete))

    def winner(self, standings: list[Standing]) -> Standing:
        """The least average loss wins. The log loss, which is steadier, decides close calls."""
        cheapest = min(standings, key=lambda each: each.costs.mean())
        close = [each for each in standings if self._lag(each, cheapest, "costs") <= _PROBABLY]
        best = min(close, key=lambda each: each.log_losses.mean())
        simplest = next(each for each in close if self._lag(each, best, "log_losses") <= _NOISE)
        # Settings of one method, or methods with neighbouring ranks, are equally simple.
        peers = [e for e in close if e.candidate.rank // 10 == simplest.candidate.rank // 10]
        return min(peers, key=lambda each: each.log_losses.mean())

    def survivors(self, standings: list[Standing], is_sample: bool = False) -> list[Candidate]:
        """Those that could still win. On a sample, a less flexible model's lead proves nothing."""

        def beats(rival: Standing, other: Standing) -> bool:
            if is_sample and rival.candidate.rank // _TIER < other.candidate.rank // _TIER:
                return False
            is_behind = self._lag(other, rival, "log_losses") > _CLEARLY
            return is_behind and self._lag(rival, other, "costs") <= _PROBABLY

        return [s.candidate for s in standings if not any(beats(rival, s) for rival in standings)]

    @np.errstate(all="ignore")
    def _lag(self, one: Standing, other: Standing, measure: str) -> float:
        """How much higher a mean is for `one`, in standard errors. A cluster counts as one row."""
        differences = getattr(one, measure) - getattr(other, measure)
        deviations = differences - differences.mean()
        if self.data.clusters is not None:
            deviations = np.bincount(self.data.clusters[one.rows], deviations)
        lag = differences.sum() / np.linalg.norm(deviations)
        return 0.0 if np.isnan(lag) else float(lag)


def _turn(candidate: Candidate) -> int:
    """The order of running: simple candidates, then the most flexible, in case time runs out."""
    return candidate.rank if candidate.rank < _TIER else 10 * _TIER - candidate.rank


def afresh(candidates: list[Candidate]) -> list[Candidate]:
    """Copies that have not been fitted on any fold."""
    return [replace(each, tuned={}, models={}, scores={}) for each in candidates]
