"""`include=reasons`: the features and words that most favour each row's answer."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from decisor.engine.parallel import run_blocks
from decisor.engine.policy import Policy
from decisor.engine.result import Reason, Result
from decisor.engine.scorer import Block, Mask, Scorer
from decisor.features.encoder import Encoder
from decisor.features.number import NumberFeature
from decisor.features.samples import Samples
from decisor.limits import Limits, RequestContext
from decisor.models.document import ModelDocument
from decisor.reasons.margins import Margins, Pairs, effects_of
from decisor.reasons.typical import encode_row, typical_values
from decisor.reasons.words import TRIED_WORDS, TextColumn, shortlisted_from
from decisor.table import Floats, Indices
from decisor.table.cells import brief, plain

Entries: TypeAlias = list[dict[str, Any]]

_MOST_SPANS = 16
_BLOCK_ROWS, _BLOCK_CELLS = 1024, 2**18
_ENTRY_BYTES, _SPANS_BYTES, _NUMBER_BYTES, _EXAMPLE_BYTES = 100, 16 * _MOST_SPANS, 20, 250
# Times, in the multiply-adds that `Scorer.work` counts.
_CALL_WORK, _ENTRY_WORK, _CELL_WORK = 1e7, 40_000, 60
_MASKING_WORK = 1000  # for each character: finding the words, and copying the text without one
_TEXT_WORK = 4e7  # so much that a text's reasons never run on the event loop


class ReasonFinder:
    def __init__(self, document: ModelDocument, encoder: Encoder, scorer: Scorer, classes: int):
        self._document, self._encoder, self._scorer = document, encoder, scorer
        self._classes = classes
        self._texts = [at for at, each in enumerate(encoder.features) if each.type == "text"]
        self._maskings = (TRIED_WORDS + 2) * len(self._texts)  # times that a row is encoded again

    @cached_property
    def _typical(self) -> Block:
        marks = self._scorer.landmarks()
        marks = marks and marks._replace(points=self._encoder.decode(marks.points))
        return encode_row(typical_values(self._document, self._encoder, marks), self._encoder)

    @cached_property
    def _entry_bytes(self) -> int:
        return _ENTRY_BYTES + max(map(len, self._encoder.names)) + _SPANS_BYTES * bool(self._texts)

    def _lists_examples(self, policy: Policy) -> bool:
        return self._scorer.measures_training_rows and policy.requested.sees_training_data

    def _most_entries(self, policy: Policy) -> int:
        return min(policy.max_reasons, len(self._encoder.names) + TRIED_WORDS * len(self._texts))

    def scoring_work(self, rows: int) -> float:
        """The time to find the margins of so many changed rows."""
        around = _CELL_WORK * self._encoder.dense_width + 400 * self._classes
        return self._scorer.support_work(rows) + rows * around

    def work(self, rows: int, policy: Policy) -> float:
        """For the worst case, in which every feature is changed both ways. Texts count as short."""
        changes = 2 * len(self._encoder.names) + TRIED_WORDS * len(self._texts) + 2
        per_row = _ENTRY_WORK * self._most_entries(policy) + bool(policy.loss) * self._classes**2
        per_row += self._maskings * self._encoder.row_work
        fixed = _CALL_WORK + _TEXT_WORK * bool(self._texts)
        return fixed + self.scoring_work(rows * changes) + rows * per_row

    def row_bytes(self, policy: Policy) -> int:
        size = self._most_entries(policy) * self._entry_bytes
        size += _NUMBER_BYTES * self._encoder.listed_numbers
        if self._lists_examples(policy):
            size += self._scorer.explanation_bytes + _EXAMPLE_BYTES
        return size

    def check_texts(self, samples: Samples, work: float, limits: Limits) -> None:
        """Refuse texts whose length would take the request past its limit."""
        if not self._texts:
            return
        cells = samples.values[self._encoder.place_of(self._texts[0])[0]]
        lengths = np.array([len(text or "") for text in cells.flat])
        most = max(shortlisted_from(self._encoder.features[at]) for at in self._texts)
        words = int(np.minimum(lengths[lengths > 5 * TRIED_WORDS] // 6, most).sum())
        encoding = self._encoder.length_work(samples) + _MASKING_WORK * int(lengths.sum())
        work += self._maskings * encoding
        work += self.scoring_work(words) + words * self._encoder.row_work
        limits.check("work", work, "multiply-adds", "Ask for the reasons of less text at a time")

    def add(
        self, result: Result, samples: Samples, policy: Policy, context: RequestContext
    ) -> None:
        """Set the result's `reasons`, and `similar` if the model holds training rows."""
        margins = Margins(self._encoder, self._scorer, policy, context.stop)
        explained = _explained_classes(result)
        is_listing = self._lists_examples(policy)

        def task(span: slice) -> tuple[list[Entries], list[Entries]]:
            part, own = samples.take(span), explained[span]
            reasons: list[Entries] = [[] for _ in own]
            similar: list[Entries] = [[] for _ in own] if is_listing else []
            if not len(rows := np.flatnonzero(own >= 0)):
                return reasons, similar
            scored = Samples(len(rows), [group[rows] for group in part.values])
            block = self._encoder.encode_coded(scored)
            found = self._reasons(margins, block, scored, own[rows], part, rows, policy)
            for row, entries in zip(rows.tolist(), found, strict=True):
                reasons[row] = entries
            if is_listing:
                for row, entries in zip(rows.tolist(), self._similar(margins, block), strict=True):
                    similar[row] = entries
            return reasons, similar

        step = min(_BLOCK_ROWS, _BLOCK_CELLS // (self._encoder.dense_width + self._classes) + 1)
        step = min(step, 8) if self._texts else step
        parts = run_blocks(task, samples.rows, step, context.stop)
        result.reasons = list(chain.from_iterable(reasons for reasons, _ in parts))
        if is_listing:
            result.similar = list(chain.from_iterable(similar for _, similar in parts))

    def _reasons(
        self,
        margins: Margins,
        block: Block,
        scored: Samples,
        own: Indices,
        sent: Samples,
        rows: Indices,
        policy: Policy,
    ) -> list[Entries]:
        """For the rows `scored`, which are `rows` of `sent`, and which `block` encodes."""
        support = margins.support(block)
        pairs = margins.pairs(support, own)
        before = margins.between(support, pairs)
        effects = self._feature_effects(margins, block, before, pairs)
        strongest = (-effects).argsort(axis=1, kind="stable")[:, : policy.max_reasons]
        places, ranks = (np.take_along_axis(effects, strongest, 1) > 0).nonzero()
        features = strongest[places, ranks]
        values = self._values(sent, rows[places], features)
        found: list[Entries] = [[] for _ in own]
        names = self._encoder.names
        for place, feature, value, effect in zip(
            places.tolist(),
            features.tolist(),
            values,
            effects[places, features].tolist(),
            strict=True,
        ):
            found[place].append({"feature": names[feature], "value": value, "effect": effect})
        for feature in self._texts:
            words, word_effects = TextColumn(margins, scored, feature, pairs).counted(before)
            for word, effect in zip(words, word_effects.tolist(), strict=True):
                if effect > 0:
                    entry = {"feature": names[feature], "value": brief(word.spelling)}
                    found[word.row].append(
                        {**entry, "effect": effect, "spans": word.spans[:_MOST_SPANS]}
                    )
        if self._texts:
            found = [sorted(row, key=lambda e: -e["effect"])[: policy.max_reasons] for row in found]
        if self._scorer.measures_training_rows and not policy.requested.sees_training_data:
            _hide_distances(found)
        return found

    def _feature_effects(
        self, margins: Margins, block: Block, before: Floats, pairs: Pairs
    ) -> Floats:
        """(rows × features): how much each margin falls when one feature is made typical."""
        typical, differs = self._typical, self._differences(block)
        effects = np.zeros(differs.shape)
        rows, features = differs.nonzero()
        first = np.zeros_like(rows)
        after = margins.swapped(block, rows, typical, first, features, pairs.take(rows))
        effects[rows, features] = effects_of(before[rows], after)

        # If two values would each be enough for the answer, removing either changes nothing. Each
        # is then tried alone in the typical row.
        stuck = np.flatnonzero(~(effects > 0).any(axis=1) & (differs.sum(axis=1) > 1))
        if len(stuck) and not self._texts:
            start = margins.of(typical.take(np.zeros_like(stuck)), pairs.take(stuck))
            places, features = differs[stuck].nonzero()
            rows, first = stuck[places], np.zeros_like(places)
            alone = margins.swapped(typical, first, block, rows, features, pairs.take(rows))
            effects[rows, features] = effects_of(alone, start[places])
        return effects

    def _differences(self, block: Block) -> Mask:
        """(rows × features): where a value that is no text is not the typical one."""
        encoder, typical = self._encoder, self._typical
        differs = np.zeros((len(block.x), len(encoder.names)), np.bool_)
        rows, columns = (block.x != typical.x).nonzero()
        differs[rows, np.array(encoder.numeric_at, np.intp)[columns]] = True
        if block.codes is not None:
            columns, rows = (block.codes != typical.codes).nonzero()
            differs[rows, np.array(encoder.categorical_at, np.intp)[columns]] = True
        differs[:, self._texts] = False
        return differs

    def _values(self, sent: Samples, rows: Indices, features: Indices) -> Sequence[Any]:
        """The caller's own cells. A plain number is a number, whatever the format."""
        values: list[Any] = [None] * len(rows)
        order = features.argsort(kind="stable")
        for cells in np.split(order, np.flatnonzero(np.diff(features[order])) + 1):
            if len(cells):
                found = self._column(sent, rows[cells], int(features[cells[0]]))
                for at, value in zip(cells.tolist(), found, strict=True):
                    values[at] = value
        return values

    def _column(self, sent: Samples, rows: Indices, at: int) -> list[Any]:
        encoder, feature = self._encoder, self._encoder.features[at]
        group, column = encoder.place_of(at)
        read = sent.values[group]
        if feature.listed_numbers:
            start = sum(encoder.features[p].width for p in encoder.groups[group].positions[:column])
            vectors = read[rows, start : start + feature.width].tolist()
            return [list(map(_number, vector)) for vector in vectors]
        if isinstance(feature, NumberFeature) and not (feature.unit or feature.thousands):
            return list(map(_number, read[rows, column].tolist()))
        cells = np.array([rows, np.full_like(rows, at)])
        (_, indices), entries = sent.causes(cells, np.zeros(len(rows), np.bool_), encoder.names)
        return [entries[index]["value"] for index in indices.tolist()]

    def _similar(self, margins: Margins, block: Block) -> list[Entries]:
        explanations = margins.explanations(block)
        return [each.get("neighbors") or [each["prototype"]] for each in explanations]


def _number(value: float) -> Any:
    return None if math.isnan(value) else plain(float(value))


def _explained_classes(result: Result) -> Indices:
    """Each row's label or else its first candidate. It is -1 where the model's view is not used."""
    classes, undecided = result.indices.copy(), np.flatnonzero(result.reason_codes)
    is_open = (classes[undecided] < 0) & result.candidates.any(axis=1)
    is_open &= result.reason_codes[undecided] < Reason.OUTLIER
    classes[undecided[is_open]] = result.candidates[is_open].argmax(axis=1)
    return classes


def _hide_distances(found: list[Entries]) -> None:
    """Differences of distances could locate training rows, so only rough ratios are left."""
    for entries in filter(None, found):
        strongest = entries[0]["effect"]
        for entry in entries:
            entry["effect"] = max(0.1, round(entry["effect"] / strongest, 1))
