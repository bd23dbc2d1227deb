"""The standard library's json is the reference throughout."""

import json
import random

import numpy as np
import pytest

from decisor.errors import DecisorError, InvalidError, LimitError, MalformedError
from decisor.formats import json_numbers, json_reader, read_json, read_samples, write_json
from decisor.limits import Limits
from decisor.table import ArrayTable, as_table
from tests.support.memory import traced
from tests.support.tables import contents, outcome, read, spelled_out

JSON = "application/json"
NUMBERS = [0, -1, 7, 2**53 + 1, 2**64 + 1, 0.1, -2.5e-300, 5e-324, 1.7e308, -7.0625e-307]
TEXTS = ["", "a", "null", '"', "\\", '\\"', "]", "[1,2]", "},{", '":', ",", "é", "12:30", "\n"]
STYLES = [{}, {"separators": (",", ":")}, {"indent": 1}, {"ensure_ascii": False}]


@pytest.fixture(autouse=True)
def compiled_reader():
    json_numbers.loops.load()


@pytest.fixture(params=["whole", "in pieces", "without the compiled reader"])
def any_size(request, monkeypatch):
    """Small bodies take the paths of large ones."""
    if request.param != "whole":
        monkeypatch.setattr(json_reader, "SMALL", 8)
        monkeypatch.setattr(json_reader, "WINDOW", 64)
        monkeypatch.setattr(json_numbers, "PIECE", 40)
    if request.param == "without the compiled reader":
        monkeypatch.setattr(json_numbers, "first_piece", lambda *_: None)


def number(rng):
    return rng.choice(NUMBERS) if rng.random() < 0.1 else round(rng.gauss(0, 50), rng.randrange(9))


def random_samples(rng):
    makers = [
        *[number] * 6,
        lambda rng: rng.choice([number(rng), None]),
        lambda rng: rng.choice(["a", "b c", "12:30", None]),
        lambda rng: rng.choice(TEXTS),
        lambda rng: rng.random() < 0.5,
    ]
    columns = rng.choices(makers, k=rng.randint(1, 4))
    rows = [[make(rng) for make in columns] for _ in range(rng.randint(1, 12))]
    if rng.random() < 0.5:
        return rows
    keys = rng.sample(["a", "x1", "x2", "", "a long name of a feature", "é", "a:b"], len(columns))
    records = [dict(zip(keys, row, strict=True)) for row in rows]
    if rng.random() < 0.3:
        odd = rng.choice(records)
        odd[rng.choice([keys[0], "other"])] = odd.pop(keys[0])
    if rng.random() < 0.2:
        return [dict(rng.sample(list(record.items()), 1)) for record in records]
    return records


def random_value(rng, depth=0):
    kind = rng.randrange(6 if depth < 4 else 3)
    if kind < 3:
        return [rng.choice([1, 0.5, -3e9]), rng.choice(TEXTS), rng.choice([None, True])][kind]
    if kind == 3:
        return [[rng.random() for _ in range(3)] for _ in range(rng.randrange(6))]
    items = [random_value(rng, depth + 1) for _ in range(rng.randrange(6))]
    return items if kind == 4 else dict(zip(rng.sample([*TEXTS, "data"], 6), items, strict=False))


def damaged(rng, text):
    at = rng.randrange(len(text))
    return (
        text[:at]
        + rng.choice(["", *'[]{},:" 1-e.', "null", "true"])
        + text[at + rng.randrange(2) :]
    )


def strictly(text):
    def pairs(members):
        if len(dict(members)) < len(members):
            raise ValueError("repeated key")
        return dict(members)

    def finite(digits):
        if np.isinf(float(digits)):
            raise ValueError("too large")
        return float(digits)

    value = json.loads(text, object_pairs_hook=pairs, parse_float=finite)
    json.dumps(value, ensure_ascii=False).encode()
    return value


@pytest.mark.usefixtures("any_size")
def test_samples_are_read_as_the_reference_reads_them_or_refused_alike():
    rng = random.Random(1)
    for trial in range(1200):
        text = json.dumps({"a": 1, "samples": random_samples(rng), "z": [2]}, **rng.choice(STYLES))
        text = damaged(rng, text) if trial % 3 else text
        try:
            expected = contents(as_table(strictly(text)["samples"]))
        except (ValueError, KeyError, TypeError):
            assert isinstance(outcome(text, JSON), DecisorError), text
        else:
            assert outcome(text, JSON) == expected, text


@pytest.mark.usefixtures("any_size")
def test_documents_are_read_as_the_reference_reads_them_or_refused_alike():
    rng = random.Random(2)
    for trial in range(1200):
        text = json.dumps(random_value(rng), **rng.choice(STYLES))
        text = damaged(rng, text) if trial % 2 else text
        try:
            expected = strictly(text)
        except ValueError:
            with pytest.raises(MalformedError):
                read_json(text.encode())
        else:
            assert json.loads(write_json(read_json(text.encode()))) == expected, text


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    ("row", "pointer", "words"),
    [
        ("[1,2,3],[4]", "/samples/30", "3 values, but row 0 has 2"),
        ("[[1],[2]]", "/samples/30/0", "nested"),
        ("[1,true]", "/samples/30/1", "boolean"),
        ('[1,"2"]', "/samples/30/1", "without quotes"),
        ('{"a":1,"b":2}', "/samples/30", "same shape"),
        ("[1,NaN]", "/samples/30/1", "Send null"),
        ("[-Infinity,1]", "/samples/30/0", "Send null"),
        ("[1,1e999]", "/samples/30/1", "too large"),
        (f"[1,{10**400}]", "/samples/30/1", "too large"),
        ('[1,"\\ud800"]', "/samples/30/1", "surrogate"),
    ],
)
def test_a_bad_row_is_named(row, pointer, words):
    error = outcome('{"samples":[' + "[1,2]," * 30 + row + ",[1,2]" * 30 + "]}", JSON)
    assert error.errors[0]["pointer"] == pointer
    assert "ow 30" in error.detail
    assert words in error.detail


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    "text",
    [
        '{"samples":[[1]],"samples":[[2]]}',
        '{"samples":[{"a":1,"a":2},{"a":1,"a":2}]}',
        '{"samples":[{"a":1,"a":2,"b":"\\u003a"}]}',
        '{"samples":[],"reject":{"cost":1,"co\\u0073t":2}}',
    ],
)
def test_repeated_keys_are_refused(text):
    assert "appears twice" in outcome(text, JSON).detail


@pytest.mark.usefixtures("any_size")
def test_long_ids_stay_exact():
    ids = [2**53 + 1, 2**53 + 2, 2**63 + 3] * 5
    for rest in ({}, {"t": "a"}):
        table = read(json.dumps([{"id": id, "x": 1} | rest for id in ids]))
        assert spelled_out(table.cells(0)) == ids
    assert read_json(json.dumps({"data": ids}).encode()) == {"data": ids}


CELLS = """0 -0.0 10 1.5E+3 1e-300 1e300 5e-324 9007199254740993.0 0.100000000000000005551115123
+1 01 -01 00 .5 -.5 5. 5.e3 1e 1e+ - 1-1 1.2.3 0x1 nul nulll True 1e400 -1e400"""


@pytest.mark.parametrize("cell", CELLS.split())
def test_the_compiled_reader_takes_exactly_the_numbers_of_json(cell):
    text = f"[[1, {cell}]]".encode()
    found = json_numbers.read_array(text, 0, Limits())
    try:
        expected = strictly(text)
    except ValueError:
        assert found is None
    else:
        assert (found[0].tolist(), found[1]) == (expected, len(text))


@pytest.mark.parametrize(
    "text", [b'[{"a\\"": "b\\\\", "c": null}, {"a\\"": true, "c": 1e3}]', b"[[1],[2]]"]
)
def test_the_compiled_reader_stops_at_the_end_of_a_cut_text(text):
    assert json_numbers.first_piece(text, 0).is_last
    for end in range(1, len(text)):
        piece = json_numbers.first_piece(text[:end], 0)
        assert piece is None or json_numbers.gather(text[:end], piece, Limits()) is None


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("late", [2**53 + 1, "text", True])
def test_a_value_that_is_no_float_may_come_late(late):
    rows = [[1, 0.5]] * 50 + [[late, 2]]
    assert repr(spelled_out(read(json.dumps(rows), JSON).cells(0))) == repr([1] * 50 + [late])


def test_a_matrix_of_a_document_may_be_wider_than_a_table():
    document = read_json(json.dumps({"weights": [[0.125] * 30_000] * 2}).encode(), Limits())
    assert document["weights"].shape == (2, 30_000)


def test_large_bodies_take_the_fast_paths():
    matrix = np.random.default_rng(0).normal(size=(20_000, 3))
    rows = matrix.tolist()
    for samples in (rows, [dict(zip("abc", row, strict=True)) for row in rows]):
        table, fields = read_samples(json.dumps({"samples": samples, "k": [1]}).encode(), JSON)
        assert isinstance(table, ArrayTable)
        assert (table.numbers(range(table.width)) == matrix).all()
        assert fields == {"k": [1]}
    whole = [[1, 2]] * 1000
    document = read_json(json.dumps({"samples": rows, "metadata": {"m": whole}}).encode())
    assert (document["samples"] == matrix).all()
    assert repr(document["metadata"]["m"]) == repr(whole)


@pytest.mark.parametrize("depth", [33, 1500, 1_000_000])
@pytest.mark.parametrize("opener", ["[", '{"a":'])
def test_nesting_is_limited(depth, opener):
    with pytest.raises(LimitError, match="DECISOR_MAX_NESTING"):
        read_json((opener * depth).encode(), Limits())


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("text", [{}, {"t": "x"}])
@pytest.mark.parametrize("lacking", [[], [0], [1, 150], range(1, 200), range(199)])
def test_an_absent_key_is_told_from_a_null(text, lacking):
    records = [{"a": None if row % 3 else 1.5, "b": row, **text} for row in range(200)]
    for row in lacking:
        records[row]["misspelt"] = records[row].pop("a")
    for table in (read(json.dumps(records)), as_table(records)):
        absent = table.absent(table.find("a"))
        assert ([] if absent is None else np.flatnonzero(absent).tolist()) == list(lacking)
        assert table.absent(table.find("b")) is None


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("value", [2**64 + 1, [-(2**63) - 1], {"a": [2**64] * 500}, 1e300])
def test_long_integers_in_metadata_are_not_rounded(value):
    document = read_json(json.dumps({"bias": 10**20, "metadata": {"id": value}}).encode())
    assert repr(document) == repr({"bias": 1e20, "metadata": {"id": value}})


def test_metadata_of_many_small_objects_is_refused_early():
    body = b'{"metadata": {"a": [' + b"{}," * 7_000_000 + b"{}]}}"
    with traced() as memory, pytest.raises(LimitError, match="DECISOR_MAX_CELLS"):
        read_json(body, Limits())
    assert memory.peak < 100e6


def test_json_in_the_charset_that_its_type_names():
    body = '[{"é": 1}]'.encode("latin-1")
    assert outcome(body, "application/json; charset=ISO-8859-1") == {"é": [1]}


def test_brackets_in_text_are_not_nesting():
    assert read_json(json.dumps(["[" * 99]).encode(), Limits()) == ["[" * 99]


def test_a_flood_of_small_values_is_refused():
    with pytest.raises(LimitError):
        read_json(b"[" + b"[]," * 400_000 + b"[]]", Limits(cells=1_000_000))


@pytest.mark.parametrize("row", ["[1,2]", '[1,"a"]', '{"a":1}', '{"a":"b"}'])
def test_rows_are_limited(row):
    with pytest.raises(LimitError, match="DECISOR_MAX_ROWS"):
        read(f"[{','.join([row] * 1000)}]", limits=Limits(rows=999))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark(encoding):
    assert contents(read('{"samples":[{"é":1}]}'.encode(encoding))) == {"é": [1]}


def test_rows_and_options_are_read_as_the_reference_reads_them_or_refused_alike():
    rng = random.Random(5)
    for trial in range(3000):
        width = rng.randrange(4)
        rows = [[number(rng) for _ in range(width)] for _ in range(rng.choice([1, 1, 3]))]
        members = [("samples", rows), ("model", "m-1")]
        options = rng.choice([{}, {"include": ["scores"]}, {"loss": [[0, 1], [2, 0]]}])
        text = json.dumps(dict(rng.sample(members, 2)) | options, **rng.choice(STYLES[:2]))
        text = damaged(rng, text) if trial % 3 else text
        try:
            fields = strictly(text)
            expected = contents(as_table(fields.pop("samples")))
        except (ValueError, KeyError):
            assert isinstance(outcome(text, JSON), DecisorError), text
        else:
            table, others = read_samples(text.encode(), JSON)
            assert (contents(table), others) == (expected, fields), text


def test_samples_are_required():
    with pytest.raises(InvalidError, match='no "samples"'):
        read('{"rows":[[1]]}')


def test_writing_arrays():
    matrix = np.random.default_rng(0).normal(size=(70_000, 3))
    value = {"long": matrix, "turned": matrix[:4].T, "odd": np.array([np.nan, np.inf, 1])}
    expected = {"long": matrix.tolist(), "turned": matrix[:4].T.tolist(), "odd": [None, None, 1]}
    assert json.loads(write_json(value)) == expected
    assert write_json([np.int64(1), np.array(["a"]), np.empty((0, 2))]) == b'[1,["a"],[]]'


@pytest.mark.parametrize(
    "rest", [b"", b"}}", b".5}", b",}", b',"samples":[[3]]}', b',"a":1,"a":1}']
)
def test_what_follows_the_rows_is_checked(rest):
    with pytest.raises(MalformedError):
        read_samples(b'{"samples":[[1,2]]' + rest, JSON)


def test_tables_do_not_share_memory():
    first, fields = read_samples(b'{"samples": [[1, 2]], "keep": ["x1"]}', JSON)
    read_samples(b'{"samples": [[3, 4]]}', JSON)
    assert (first.numbers([0, 1]).tolist(), fields) == ([[1, 2]], {"keep": ["x1"]})
