import csv
import io
import json
from pathlib import Path

from tests.support.records import applicants, fit_credit


def write(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def test_from_recording_to_a_refit_and_erasure(decisor, http):
    fit_credit(http, "credit")
    rows, labels = applicants(150, seed=1)
    write("new.csv", [{"case": f"A/{n}", **row} for n, row in enumerate(rows)])
    write("truth.csv", [{"case": f"A/{n}", "repaid": labels[n % 150]} for n in range(151)])
    assert "not being recorded" in decisor("decisions", "status", "credit").out
    assert "no recorded decisions" in decisor("monitor", "credit").out
    started = decisor("decisions", "record", "credit", "--id", "case", "--days", 30)
    assert "ids from the column case. Recorded ones are kept for 30 days." in started.out

    assert decisor("classify", "credit", "new.csv", "--no-record").code == 0
    answers = list(csv.DictReader(io.StringIO(decisor("classify", "credit", "new.csv").out)))
    assert [each["id"] for each in answers] == [f"A/{n}" for n in range(150)]
    (shown,) = json.loads(decisor("decisions", "show", "credit", "A/7").out)["decisions"]
    assert (shown["sample"], shown["label"]) == (rows[7], answers[7]["label"])
    listed = decisor("decisions", "list", "credit", "--limit", 2).out.splitlines()
    assert [line.split()[1] for line in listed[2:]] == ["A/149", "A/148"]

    joined = decisor("decisions", "outcomes", "credit", "truth.csv")
    assert joined.out == "Joined the outcomes of 150 ids to 150 decisions.\n"
    assert "1 id: A/150." in joined.err
    right = sum(each["label"] == label for each, label in zip(answers, labels, strict=True))
    report = decisor("monitor", "credit", "--since", "2020-01-01", "--version", 1).out
    assert f"({right} of 150 rows)" in report
    assert "No feature has drifted." in report

    assert decisor("decisions", "export", "credit", "--outcome", "-o", "rows.parquet").code == 0
    refit = decisor("fit", "refit", "rows.parquet", "--method", "lda", "--folds", 0)
    assert "from 150 rows, 3 features" in refit.out

    write("wrong.csv", [row | {"income": row["income"] * 100} for row in rows])
    decisor("classify", "credit", "wrong.csv")
    assert "since the fit: 1 feature" in decisor("monitor", "credit").out

    assert decisor("decisions", "erase", "credit", "A/7", "A/8").code == 0
    assert decisor("decisions", "show", "credit", "A/7").code == 1
    assert "not being recorded" in decisor("decisions", "stop", "credit").out
