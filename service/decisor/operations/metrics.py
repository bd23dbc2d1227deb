"""Prometheus metrics. With several workers they add up through files in a shared folder."""

import os
import time
import warnings
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector

from decisor.engine.result import REASON_NAMES, Result
from decisor.operations.keys import Caller
from decisor.operations.names import is_name

OTHER_MODELS = "_other"  # not a legal model name
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    """Labels hold route templates and the names of stored models, never a caller's text."""

    def __init__(self, max_models: int, is_stored: Callable[[str], bool]):
        self._max_models = max_models
        self._is_stored = is_stored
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
        self._of(model, (self._requests, method, route, status)).inc()
        self._of(model, (self._seconds, method, route)).observe(seconds)

    def count_rows(self, model: str, result: Result) -> None:
        self._of(model, (self._rows,)).inc(len(result.indices))
        if len(result.candidates):
            for reason, count in zip(REASON_NAMES, np.bincount(result.reasons), strict=False):
                if reason and count:
                    self._of(model, (self._undecided, reason)).inc(int(count))

    def drop_deleted_models(self) -> None:
        self._next_sweep = time.monotonic() + 1
        for model in list(filter(self._is_deleted, self._series)):
            for metric, *labels in self._series.pop(model):
                # The workers' shared files cannot drop a series, so `collect` leaves it out.
                with warnings.catch_warnings(action="ignore"):
                    metric.remove(model, *labels)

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
            family.samples = [
                each
                for each in family.samples
                if not self._is_deleted(each.labels.get("model", ""))
            ]
            yield family

    def _is_deleted(self, model: str) -> bool:
        return model not in ("", OTHER_MODELS) and not self._is_stored(model)

    def _of(self, model: str, key: tuple[Any, ...]) -> Any:
        """One time series. `key` is the metric, followed by its labels other than the model."""
        try:
            return self._series[model][key]
        except KeyError:
            pass
        if model not in self._series:
            if time.monotonic() > self._next_sweep:
                self.drop_deleted_models()
            if len(self._series) - 2 >= self._max_models:
                model = OTHER_MODELS
        series = self._series.setdefault(model, {})
        if key not in series:
            series[key] = key[0].labels(model, *key[1:])
        return series[key]
