"""Churn models in the cluster and watch the replicas' memory: python -m tests.faults.soak [MINUTES]

It fails on any failed request or wrong label, or if memory is still growing. Linux only.
"""

import random
import sys
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path
from statistics import median

from tests.support.cluster import Cluster, repeating
from tests.support.databases import chunk_bytes, unused_chunks
from tests.support.stored import PROBES, labels_of, marked

STEADY = [f"steady-{number}" for number in range(20)]
SAMPLES = 60
ALLOWED_GROWTH = 1.05  # from the second quarter of the run to the last


class Churn:
    def __init__(self, http):
        self.http = http
        self.counts = Counter()
        self.chance = random.Random(0)
        self.marks = count()

    def send(self, method, path, body=None):
        self.counts["answers" if path.endswith("classify") else "writes"] += 1
        response = self.http.request(method, f"/models/{path}", json=body).raise_for_status()
        return response.content and response.json()

    def store(self, name):
        return self.send("PUT", name, marked(next(self.marks), self.chance.randrange(2, 20_000)))

    def classify(self, name=None):
        name = name or self.chance.choice(STEADY)
        samples = PROBES * self.chance.choice([1, 1, 1, 100])
        answer = self.send("POST", f"{name}/classify", {"samples": samples})
        mark = answer["classes"][0].removeprefix("far-")
        assert answer["labels"] == labels_of(mark) * (len(samples) // 2)

    def replace_a_steady_model(self):
        name = self.chance.choice(STEADY)
        self.send("DELETE", f"{name}/versions/{self.store(name)['version'] - 1}")

    def live_a_short_life(self):
        name = f"brief-{next(self.marks)}"
        near = labels_of(self.store(name)["description"])[0]
        for method, path, body in [
            ("PATCH", name, {"metadata": {"note": name}}),
            ("POST", f"{name}/examples", {"samples": [[5]], "labels": [near]}),
            ("POST", f"{name}/rollback", {"version": 1}),
        ]:
            self.send(method, path, body)
            self.classify(name)
        self.send("DELETE", name)


def resident_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def soak(minutes):
    readings = []
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        churn = Churn(cluster.http)
        for name in STEADY:
            churn.store(name)
        with (
            repeating(churn.classify, churn.classify, pause=0.02) as errors,
            repeating(churn.replace_a_steady_model, churn.live_a_short_life, pause=0.2) as more,
        ):
            while len(readings) < SAMPLES and not errors and not more:
                time.sleep(minutes * 60 / SAMPLES)
                readings.append([resident_mib(replica.process) for replica in cluster.replicas])
                print(*(f"{mib:.0f} MiB" for mib in readings[-1]), dict(churn.counts), flush=True)
        assert unused_chunks(cluster.postgres.url()) == []
        print(f"{chunk_bytes(cluster.postgres.url()) / 2**20:.1f} MiB of chunks remain")
    quarter = SAMPLES // 4
    for series in zip(*readings, strict=True):
        early, late = median(series[quarter : 2 * quarter]), median(series[-quarter:])
        print(f"second quarter {early:.0f} MiB, last quarter {late:.0f} MiB")
        assert late <= early * ALLOWED_GROWTH


if __name__ == "__main__":
    soak(float(sys.argv[1]) if sys.argv[1:] else 10)
