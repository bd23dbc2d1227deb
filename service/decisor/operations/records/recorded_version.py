"""What recording needs of one version of a model, worked out once."""

from contextlib import suppress
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from decisor.classifier import Classifier
from decisor.engine.result import Reason
from decisor.errors import InvalidError
from decisor.features.drift import Profile
from decisor.features.samples import Samples
from decisor.operations.records.inputs import Capture
from decisor.table import Table


class RecordedVersion:
    _cache: ClassVar[WeakKeyDictionary[Classifier, "RecordedVersion"]] = WeakKeyDictionary()

    def __init__(self, classifier: Classifier):
        self._encoder, self._classes = classifier.encoder, classifier.classes
        self.capture = Capture(self._encoder)
        self.profile = Profile(self._encoder, classifier.document.metadata)
        self.profile_key = self.profile.key

    @classmethod
    def of(cls, classifier: Classifier) -> "RecordedVersion":
        return cls._cache.get(classifier) or cls._cache.setdefault(classifier, cls(classifier))

    def read(self, table: Table) -> Samples:
        return self._encoder.read(table, self._classes, check=False, keep_invalid=True)

    def column_of(self, name: str | None, samples: Samples) -> int | None:
        """The request's column of this name, if any. Rows without names have the features'."""
        table, columns = samples.sources[0]
        if name in self._encoder.names:
            return columns[self._encoder.names.index(name)]
        with suppress(InvalidError):
            return None if name is None else table.find(name)
        return None

    def summary(self, rows: pa.Table, samples: Samples | None = None) -> dict[str, Any]:
        """A block's counts, which the monitor adds up. `samples` saves reading the rows again."""
        if samples is None:
            samples = self.read(self.capture.layout.table(rows))
        labels, reasons = rows["label"].to_numpy(), rows["reason"].to_numpy()
        return {
            "labels": np.bincount(labels[labels >= 0], minlength=len(self._classes)),
            "reasons": np.bincount(reasons[labels < 0], minlength=len(Reason)),
            "profile": self.profile_key,
            "drift": self.profile.count(samples).ravel(),
        }
