"""Prometheus metrics. With several workers they add up through files in a shared folder."""

import asyncio
import os
import time
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector

from decisor.engine.result import REASON_NAMES, Label, Result
from decisor.operations.keys import Caller
from decisor.operations.live_versions import KnownVersions
from decisor.operations.loader import Served
from decisor.operations.names import is_name
from decisor.table.cells import Indices, spelling

OTHER_MODELS = "_other"  # not a legal model name
_OTHER_LABELS = "_other"
_MAX_LABELS, _MAX_LABEL_LENGTH = 50, 100  # for one model
_MAX_VERSIONS = 10  # for one model, besides those that an alias or a trial names
_WAIT_SECONDS = 0.05  # before requests and rows are counted: many together are much cheaper
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


def _observe_all(histogram: prometheus.Histogram, amounts: list[float]) -> None:
    """As `observe` for each amount. The library has no such call, and takes two locks for each."""
    histogram._sum.inc(sum(amounts))
    counts = np.bincount(np.searchsorted(_BUCKETS, amounts)).tolist()
    for bucket, count in zip(histogram._buckets, counts, strict=False):
        bucket.inc(count)


class Metrics:
    """Labels hold route templates and what stored models name, never a caller's text."""

    def __init__(self, max_models: int, stored: Mapping[str, KnownVersions]):
        self._max_models = max_models
        self._stored = stored
        # What waits to be counted: each request's seconds, by model, method, route and status;
        # and each row's class, by model and version, with the version's classes.
        self._waiting_requests: dict[tuple[str, str, str, int], list[float]] = {}
        self._waiting_rows: dict[tuple[str, int], tuple[Sequence[Label], list[Indices]]] = {}
        self._next_sweep = 0.0
        # Each model's time series, by metric and other labels. "" holds those of no model.
        self._series: dict[str, dict[tuple[Any, ...], Any]] = {"": {}, OTHER_MODELS: {}}
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        prometheus.ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> prometheus.Counter:
            labels = ("model", *labels)
            return prometheus.Counter(f"decisor_{name}", meaning, labels, registry=registry)

        self._requests = counter("requests", "Requests answered.", "method", "route", "status")
        self._rows = counter("rows", "Rows classified.")
        self._by_version = counter("version_rows", "Rows that a version classified.", "version")
        self._by_label = counter("label_rows", "Rows that got a label.", "label")
        self._undecided = counter("undecided_rows", "Rows listed as undecided.", "reason")
        self._seconds = prometheus.Histogram(
            "decisor_request_duration_seconds",
            "From a request's headers to the end of its answer.",
            ["model", "method", "route"],
            buckets=_BUCKETS,
            registry=registry,
        )

    def count_request(
        self, method: str, route: str, status: int, model: str, seconds: float
    ) -> None:
        key = model, method, route, status
        if key not in self._waiting_requests:
            self._count_soon()
            self._waiting_requests[key] = []
        self._waiting_requests[key].append(seconds)

    def count_rows(self, served: Served, result: Result) -> None:
        key = served.name, served.version
        if key not in self._waiting_rows:
            self._count_soon()
            self._waiting_rows[key] = result.classes, []
        self._waiting_rows[key][1].append(result.indices)
        if len(result.candidates):
            for reason, count in zip(REASON_NAMES, np.bincount(result.reason_codes), strict=False):
                if reason and count:
                    self._of(served.name, (self._undecided, reason)).inc(int(count))

    def _count_soon(self) -> None:
        if not (self._waiting_requests or self._waiting_rows):
            asyncio.get_running_loop().call_later(_WAIT_SECONDS, self.count_waiting)

    def count_waiting(self) -> None:
        requests, self._waiting_requests = self._waiting_requests, {}
        for (model, method, route, status), durations in requests.items():
            self._of(model, (self._requests, method, route, status)).inc(len(durations))
            _observe_all(self._of(model, (self._seconds, method, route)), durations)
        rows, self._waiting_rows = self._waiting_rows, {}
        for (name, version), (classes, parts) in rows.items():
            counts = np.bincount(np.concatenate(parts) + 1)
            self._of(name, (self._rows,)).inc(int(counts.sum()))
            if (model := self._admit(name)) == OTHER_MODELS:
                continue
            self._of(model, (self._by_version, version)).inc(int(counts.sum()))
            named = {key[1] for key in self._series[model] if key[0] is self._by_label}
            for index in np.flatnonzero(counts[1:]).tolist():
                label = spelling(classes[index])[:_MAX_LABEL_LENGTH]
                if label not in named and len(named) >= _MAX_LABELS:
                    label = _OTHER_LABELS
                named.add(label)
                self._of(model, (self._by_label, label)).inc(int(counts[index + 1]))

    def drop_stale_series(self) -> None:
        """Those of deleted models and of old versions."""
        self._next_sweep = time.monotonic() + 1
        for model, series in list(self._series.items()):
            old = self._old_versions(
                model, (key[1] for key in series if key[0] is self._by_version)
            )
            stale = [(self._by_version, version) for version in old]
            if self._is_deleted(model):
                stale = list(self._series.pop(model))
            for key in stale:
                del series[key]
                # The workers' shared files cannot drop a series, so `collect` leaves it out.
                with warnings.catch_warnings(action="ignore"):
                    key[0].remove(model, *key[1:])

    def exposition(self, caller: Caller) -> bytes:
        """A key that is limited to some models is shown only their series."""
        families = list(self.collect())
        for family in families if caller.models else ():
            family.samples = [
                each
                for each in family.samples
                if is_name(model := each.labels.get("model", "")) and caller.may_use(model)
            ]
        return prometheus.generate_latest(SimpleNamespace(collect=lambda: families))

    def collect(self) -> Iterator[prometheus.Metric]:
        source: Any = self._registry
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            source = MultiProcessCollector(None)  # type: ignore[no-untyped-call]
        for family in source.collect():
            versions = defaultdict(list)
            for each in family.samples:
                if "version" in each.labels:
                    versions[each.labels["model"]].append(int(each.labels["version"]))
            old = {(m, str(v)) for m in versions for v in self._old_versions(m, versions[m])}
            family.samples = [
                each
                for each in family.samples
                if not self._is_deleted(model := each.labels.get("model", ""))
                and (model, each.labels.get("version")) not in old
            ]
            yield family

    def _old_versions(self, model: str, versions: Iterable[int]) -> set[int]:
        known = self._stored.get(model)
        named = {key.version for key in known.state.named()} if known else set()
        return set(sorted(set(versions) - named)[:-_MAX_VERSIONS])

    def _is_deleted(self, model: str) -> bool:
        return model not in ("", OTHER_MODELS) and model not in self._stored

    def _of(self, model: str, key: tuple[Any, ...]) -> Any:
        """One time series. `key` is the metric, followed by its labels other than the model."""
        try:
            return self._series[model][key]
        except KeyError:
            pass
        model = self._admit(model)
        series = self._series.setdefault(model, {})
        if key not in series:
            series[key] = key[0].labels(model, *key[1:])
        return series[key]

    def _admit(self, model: str) -> str:
        """The name that a model's series have."""
        if model not in self._series and time.monotonic() > self._next_sweep:
            self.drop_stale_series()
        has_room = model in self._series or len(self._series) - 2 < self._max_models
        return model if has_room else OTHER_MODELS
