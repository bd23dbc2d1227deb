"""A small credit model whose decisions are recorded."""

import numpy as np

from tests.support.http import ok

PLANS = ["free", "paid", "trial"]


def succeeded(response):
    """The body of an answer that may be 200 or 201."""
    assert response.is_success, response.text[:2000]
    return response.json()


def applicants(count, seed=0):
    """Records and their true labels, from one population."""
    random = np.random.default_rng(seed)
    income, age = random.lognormal(3, 0.5, count).round(2), random.integers(18, 80, count)
    plans = random.choice(PLANS, count, p=[0.6, 0.35, 0.05])
    is_good = np.log(income) + 0.3 * (plans == "paid") + random.normal(0, 0.3, count) > 3
    columns = income.tolist(), age.tolist(), plans.tolist()
    rows = [{"income": i, "age": a, "plan": p} for i, a, p in zip(*columns, strict=True)]
    return rows, np.where(is_good, "good", "bad").tolist()


def fit_credit(http, name, seed=0, **options):
    rows, labels = applicants(1000, seed)
    body = {"samples": rows, "labels": labels, "method": "lda", "folds": 0, **options}
    return succeeded(http.post(f"/models/{name}/fit", json=body))


def decide(http, name, rows, **options):
    return ok(http.post(f"/models/{name}/classify", json={"samples": rows, **options}))


def look_up(http, name, decision, **query):
    return ok(http.get(f"/models/{name}/decisions/{decision}", params=query))["decisions"]


def every_decision(http, name, **query):
    found, query = [], {"limit": 1000, **query}
    while True:
        page = ok(http.get(f"/models/{name}/decisions", params=query))
        found += page["decisions"]
        if page["next"] is None:
            return found
        query["cursor"] = page["next"]


def files_hold(folder, text):
    """The names of SQLite's files in which `text` occurs."""
    return [file.name for file in folder.glob("decisor.db*") if text.encode() in file.read_bytes()]
