import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import Server
from tests.support.worked import REGIONS, points, region

SMALL = b"id,x1,x2\n01,6,5\n02,3,4\n"


def long_file(count):
    rows = points(count)
    text = "Survey of 2030\nid;x2;x1\n" + "".join(
        f'"row\n{row}";{y},0;{x}\r\n' for row, (x, y) in enumerate(rows)
    )
    return text.encode(), [region(*row) or "" for row in rows]


def test_a_file_or_standard_input(decisor):
    Path("in.csv").write_bytes(SMALL)
    expected = (0, b"id,label,reason\n01,W2,\n02,,ambiguous\n", "")
    assert decisor("classify", "regions", "in.csv", "--keep", "id") == expected
    assert decisor("classify", "regions", "--keep", "id", stdin=SMALL) == expected
    assert decisor("classify", "regions", "-", "--keep=id", stdin=gzip.compress(SMALL)) == expected


def test_json_with_options(decisor):
    ran = decisor("classify", "regions", "--json", "--include=scores", "--resolve", stdin=SMALL)
    answer = json.loads(ran.out)
    assert (answer["labels"], answer["scores"]) == (["W2", "W2"], [[-1, 6, -4], [1, 2, -3]])


def test_a_file_far_past_the_body_limit_keeps_its_order(decisor):
    text, labels = long_file(100_000)
    assert decisor("classify", "regions", "--keep=id", "-o", "out.csv", stdin=text).code == 0
    with Path("out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows] == labels
    assert [row["id"] for row in rows] == [f"row\n{row}" for row in range(100_000)]


def test_an_error_names_the_line_in_the_file_and_spares_the_output(decisor):
    Path("out.csv").write_text("precious")
    text = long_file(30_000)[0] + b"last;1o;2\r\n"
    ran = decisor("classify", "regions", "-o", "out.csv", stdin=text)
    assert ran.code == 1
    assert ran.err.startswith("Error: Line 60003, column 'x2': '1o'")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.csv", "precious")]


def test_the_input_is_never_replaced(decisor):
    Path("in.csv").write_bytes(SMALL)
    assert decisor("classify", "regions", "in.csv", "-o", "./in.csv").code == 2
    assert Path("in.csv").read_bytes() == SMALL


def test_a_closed_pipe_is_quiet():
    Path("in.csv").write_bytes(long_file(50_000)[0])
    command = [sys.executable, "-m", "decisor", "classify", "regions", "in.csv", "--keep=id"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"id,label,reason\n"
        process.stdout.close()
        assert process.stderr.read() == b""


# A child's ru_maxrss starts from its parent's, so the peak is read from /proc instead.
PEAK = """
import atexit, re, decisor.cli
atexit.register(lambda: print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]))
decisor.cli.main()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat(tmp_path):
    peaks = []
    with Server(tmp_path, max_body_bytes=2**24) as server:
        server.http.put("/models/m", json=REGIONS)
        for megabytes in (30, 300):
            with Path("in.csv").open("wb") as file:
                file.write(b"x1,x2,note\n")
                file.writelines([(b"6,5," + b"n" * 95 + b"\n") * 10_000] * megabytes)
            flags = ["classify", "m", "in.csv", "-o", "out.csv", "--url", server.url]
            peaks.append(int(subprocess.check_output([sys.executable, "-c", PEAK, *flags])))
            assert Path("out.csv").read_bytes().count(b"W2") == megabytes * 10_000
    Path("in.csv").unlink()
    assert peaks[1] < 1.3 * peaks[0]
