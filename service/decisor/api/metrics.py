"""Prometheus metrics. With several workers they add up through files in a shared folder."""

import os
from functools import cache

import numpy as np
import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector

from decisor.engine.result import REASON_NAMES, Result

OTHER_MODELS = "_other"  # not a legal model name
MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    """Labels hold route templates and the names of stored models, never a caller's text."""

    def __init__(self, max_models: int):
        self._max_models = max_models
        self._models: set[str] = set()
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        prometheus.ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(f"decisor_{name}", meaning, labels, registry=registry)

        requests = counter("requests", "Requests answered.", "method", "route", "status", "model")
        rows = counter("rows", "Rows classified.", "model")
        undecided = counter("undecided_rows", "Rows listed as undecided.", "model", "reason")
        seconds = prometheus.Histogram(
            "decisor_request_duration_seconds",
            "From a request's headers to the end of its answer.",
            ["method", "route", "model"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._requests = cache(requests.labels)
        self._seconds = cache(seconds.labels)
        self._rows = cache(rows.labels)
        self._undecided = undecided.labels

    def count_request(
        self, method: str, route: str, status: int, model: str | None, seconds: float
    ) -> None:
        label = self._label(model) if model else ""
        self._requests(method, route, status, label).inc()
        self._seconds(method, route, label).observe(seconds)

    def count_rows(self, model: str, result: Result) -> None:
        label = self._label(model)
        self._rows(label).inc(len(result.indices))
        if len(result.candidates):
            for reason, count in zip(REASON_NAMES, np.bincount(result.reasons), strict=False):
                if reason and count:
                    self._undecided(label, reason).inc(int(count))

    def exposition(self) -> bytes:
        registry = self._registry
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            registry = prometheus.CollectorRegistry()
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return prometheus.generate_latest(registry)

    def _label(self, model: str) -> str:
        if model not in self._models:
            if len(self._models) >= self._max_models:
                return OTHER_MODELS
            self._models.add(model)
        return model
