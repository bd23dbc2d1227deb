"""Reasons and importance on the command line."""

import csv
import json
from pathlib import Path


def test_reasons_are_a_column_and_importance_ends_a_fits_report(decisor):
    rows = "".join(f"{n % 7},{n % 20},{'yes' if n % 20 > 9 else 'no'}\n" for n in range(100))
    Path("in.csv").write_text("noise,size,label\n" + rows)
    lines = decisor("fit", "sizes", "in.csv", "--method", "lda").out.splitlines()
    assert [line.split()[0] for line in lines[-4:]] == ["feature", "-------", "size", "noise"]
    ran = decisor("classify", "sizes", "in.csv", "--include", "reasons", "--max-reasons", 1)
    (reason,) = json.loads(next(csv.DictReader(ran.out.splitlines()))["reasons"])
    assert (reason["feature"], reason["value"]) == ("size", 0)
