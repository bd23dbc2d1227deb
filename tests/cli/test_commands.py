import json
import subprocess
import sys
from pathlib import Path

import pytest

from decisor.cli.messages import for_command_line
from tests.support.server import free_port
from tests.support.worked import REGIONS

LABELLED = b"x1,x2,label\n6,5,W2\n7,5,W2\n0,4,W2\n0,4,W1\n3,4,W3\n"
TRAINING = b"w,h,kind\n" + b"".join(b"%d,%d,a\n%d,9,b\n" % (n, n % 3, n % 5) for n in range(9))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "decisor", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "decisor.cli" in imported
    assert not imported & {"numpy", "decisor.api", "fastapi", "pydantic", "httpx", "rich"}
    assert "classify" in done.stdout


def test_evaluate_prints_a_confusion_matrix(decisor):
    assert decisor("evaluate", "regions", stdin=LABELLED).out == (
        "regions, version 1\n"
        "- The model does not beat the baseline: always answering 'W2' is right for 60.0% of the "
        "rows, and the model for 60.0%.\n"
        "Accuracy 60.0% (3 of 5 rows), average loss 0.4.\n"
        "The 95% interval of that accuracy is 23.1% to 88.2%.\n"
        "Baseline 60.0% (always W2), average loss 0.4.\n"
        "Balanced accuracy 55.6%.\n"
        "1 row got no label: 1 ambiguous.\n"
        "\n"
        "true \\ decided  W1  W2  W3  (no label)\n"
        "--------------  --  --  --  ----------\n"
        "W1               1   .   .           .\n"
        "W2               1   2   .           .\n"
        "W3               .   .   .           1\n"
        "\n"
        "class  rows  precision  recall\n"
        "-----  ----  ---------  ------\n"
        "W1        1      50.0%  100.0%\n"
        "W2        3     100.0%   66.7%\n"
        "W3        1          -    0.0%\n"
    )
    assert json.loads(decisor("evaluate", "regions", "--json", stdin=LABELLED).out)["correct"] == 3


@pytest.mark.parametrize(
    ("count", "shown"), [(8, "#2 a long name 1"), (150, "most confused pairs")]
)
def test_many_classes_stay_readable(decisor, http, count, shown):
    names = [f"a long name {n}" for n in range(count)]
    model = {"kind": "distance", "prototypes": [[n] for n in range(count)], "labels": names}
    http.put("/models/many", json=model).raise_for_status()
    out = decisor("evaluate", "many", "--coverage", stdin=b"x1,label\n0,a long name 1\n").out
    assert shown in out
    assert "max_distance" in out
    assert max(map(len, out.splitlines())) <= 80
    assert len(out.splitlines()) < 40


def test_fit(decisor, http):
    out = decisor("fit", "fitted", "--label=kind", "--seconds=1", stdin=TRAINING).out
    assert "from 18 rows, 2 features and 2 classes." in out
    assert "The best of" in out
    assert "Accuracy 100.0% (18 of 18 rows)" in out
    flags = ["--label=kind", "--method=knn", "-k3", "--ignore=w", "--folds=0", "--json"]
    assert json.loads(decisor("fit", "fitted", *flags, stdin=TRAINING).out)["features"] == ["h"]
    assert http.get("/models/fitted").json()["k"] == 3


def test_report(decisor):
    flags = ["--label=kind", "--method=logistic", "--group=w"]
    fitted = decisor("fit", "reported", *flags, stdin=TRAINING).out
    assert "Set --group to change this." in fitted
    out = decisor("report", "reported", "--thresholds", "--calibration").out
    assert fitted.partition("\n")[2] in out
    assert '{"b":{"a":4.0},"a":{"b":1.0}}' in out
    assert "probability of b  came true" in out
    assert '"group": "w"' in out
    assert json.loads(decisor("report", "reported", "--version=1", "--json").out)["rows"] == 18
    assert "not made by a fit" in decisor("report", "regions").err


def test_plot(decisor):
    assert "<svg" in decisor("plot", "regions", "--x-range=-1,9").out
    assert decisor("plot", "regions", "-o", "a.PNG") == (0, b"", "Wrote a.PNG.\n")
    assert Path("a.PNG").read_bytes().startswith(b"\x89PNG")
    Path("regions.svg").write_text("mine")
    assert json.loads(decisor("plot", "regions", "--json").out)["file"] == "regions-2.svg"
    assert Path("regions.svg").read_text() == "mine"


def test_each_rollback_goes_further_back(decisor, http):
    for description in ("first", "second", "bad"):
        http.put("/models/undo", json=REGIONS | {"description": description}).raise_for_status()
    for description in ("second", "first"):
        assert decisor("models", "rollback", "undo").code == 0
        assert http.get("/models/undo").json()["description"] == description
    refused = decisor("models", "rollback", "undo")
    assert (refused.code, "no earlier version" in refused.err) == (1, True)
    http.delete("/models/undo").raise_for_status()


def test_put_get_roll_back_and_delete(decisor, http):
    document = json.dumps(REGIONS).encode()
    assert decisor("models", "put", "m", stdin=document).out == "Stored m version 1.\n"
    assert decisor("models", "rollback", "m").code == 1
    edited = decisor("models", "get", "m").raw.replace(b"one_vs_rest", b"argmax")
    assert b"\n    [1.0, 1.0, -5.0],\n" in edited
    assert json.loads(decisor("models", "put", "m", "--json", stdin=edited).out)["version"] == 2
    assert decisor("models", "rollback", "m").out == "Version 1 of m is live again.\n"
    assert http.get("/models/m").json()["rule"] == "one_vs_rest"
    listed = [line.split()[:5] for line in decisor("models", "list").out.splitlines()]
    assert ["m", "1", "linear", "2", "3"] in listed

    assert decisor("models", "delete", "m", "--version=2", "--yes").code == 0
    history = json.loads(decisor("models", "versions", "m", "--json").out)["versions"]
    assert [each["version"] for each in history] == [1]
    assert decisor("models", "delete", "m", stdin=b"y\n").code == 2
    assert http.get("/models/m").status_code == 200
    assert decisor("models", "delete", "m", "-y").out == "Deleted m.\n"
    assert http.get("/models/m").status_code == 404


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["classify", "absent"], 1, "no model 'absent'. `decisor models list` lists"),
        (["fit", "m", "--per-class=2"], 1, "Error: --per-class: "),
        (["classify", "regions", "absent.csv"], 1, "absent.csv: No such file"),
        (["classify", "regions", "."], 1, "Is a directory"),
        (["classify", "regions", "-o", "no/out.csv"], 1, "no/out.csv: No such file"),
        (["classify", "regions", "--loss", "[1,"], 2, "not JSON"),
        (["classify", "regions", "--url", "localhost"], 1, "Write it like http://"),
        (["fit", "m", "--label", "kind"], 1, "no column 'kind'"),
        (["plot", "regions", "-o", "a.pdf"], 2, ".svg or a .png"),
        (["models", "put", "m"], 1, "JSON"),
        (["models", "import"], 1, "Nothing was imported"),
        (["models", "list", "--url", "nowhere"], 3, "Start one with `decisor serve`"),
    ],
)
def test_failures_are_plain_and_have_exit_codes(decisor, arguments, code, message):
    nowhere = f"http://127.0.0.1:{free_port()}"
    ran = decisor(*(nowhere if each == "nowhere" else each for each in arguments), stdin=LABELLED)
    assert (ran.code, ran.out) == (code, "")
    assert message in ran.err


def test_hints_name_flags_but_quoted_text_is_kept():
    said = "The file's 'label=x' is odd. Send header=false, decimal=comma or encoding=."
    meant = "The file's 'label=x' is odd. Send --no-header, --decimal comma or --encoding."
    assert for_command_line(said) == meant
    assert for_command_line("Send footer=false or footer=true.") == "Send --no-footer or --footer."


def test_each_bad_cell_is_listed_with_its_column(decisor):
    listed = decisor("classify", "regions", stdin=b"x1,x2\n1,2\n3,4\n5o,6\n7,8o\n9o,1\n").err
    assert "line 6, column 'x1': '9o' is not a number" in listed
    assert "`types`" not in listed
