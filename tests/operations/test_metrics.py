"""Metrics that are counted together, against prometheus_client counting them one by one."""

import asyncio

import prometheus_client as prometheus
import pytest

from decisor.operations.metrics import Metrics


def test_durations_fall_in_the_buckets_that_the_library_chooses():
    durations = [0, 0.0005, 0.00051, 0.001, 0.001, 0.3, 60, 61]

    async def count():
        metrics = Metrics(10, {})
        for seconds in durations:
            metrics.count_request("GET", "/health", 200, "", seconds)
        metrics.count_waiting()
        return next(family for family in metrics.collect() if family.type == "histogram").samples

    found = asyncio.run(count())
    bounds = [float(each.labels["le"]) for each in found if "le" in each.labels]
    reference = prometheus.Histogram("seconds", "", buckets=bounds, registry=None)
    for seconds in durations:
        reference.observe(seconds)
    expected = [each.value for each in reference.collect()[0].samples]
    assert [each.value for each in found] == pytest.approx(expected, rel=1e-12)
