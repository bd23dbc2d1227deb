import pytest

from decisor.errors import InvalidError
from decisor.table import as_table
from tests.support.tables import read, spelled_out

CLASSES = ["a", "b"]


@pytest.mark.parametrize(
    ("text", "features", "columns"),
    [
        ("h,id,w\n1,2,3\n", ["w", "h"], [2, 0]),
        (" W ,Body  Mass\n1,2\n", ["body mass", "w"], [1, 0]),
        ("x,X\n1,2\n", ["X", "x"], [1, 0]),
        ("w,h,note,note\n1,2,3,4\n", ["w", "h"], [0, 1]),
        ("1,2\n", ["w", "h"], [0, 1]),
        ("1,2,a\n3,4,b\n", ["w", "h"], [0, 1]),
        ("a,1,2\nb,3,4\n", ["w", "h"], [1, 2]),
        ("7,1,2,a\n8,3,4,b\n", ["x2", "x3"], [1, 2]),
        ("1,2,\n3,4,\n", ["w", "h"], [0, 1]),
        ("1,2,\n3,4,\n", ["w", "h", "d"], [0, 1, 2]),
        ("f1,f2,label\n1,2,a\n", ["x1", "x2"], [0, 1]),
    ],
)
def test_columns_of_a_file(text, features, columns):
    assert list(read(text).match(features, CLASSES)) == columns


@pytest.mark.parametrize(
    ("text", "features", "words"),
    [
        ("w,d\n1,2\n", ["w", "h"], "No column has the feature 'h'"),
        ("w,w,h\n1,2,3\n", ["w", "h"], "Columns 1 and 2 are both called 'w'"),
        ("1,2,3\n4,5,6\n", ["w", "h"], "3 values, but the model takes 2"),
        ("1,2,a\n4,5,z\n", ["w", "h"], "3 values, but the model takes 2"),
        ("1,2,3,a\n4,5,6,b\n", ["x1", "x2"], "4 values, but the model takes 2"),
        ("id,w\n1,2\n", ["x1", "x2"], "No column has the features"),
        ("x2,y\n1,2\n", ["x1", "x2"], "No column has the feature 'x1'"),
        ("sun,hot\nrain,cold\n", ["x1", "x2"], "No column has the features"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(text, features, words):
    with pytest.raises(InvalidError, match=words):
        read(text).match(features, CLASSES)


def test_json_is_matched_strictly():
    with pytest.raises(InvalidError, match="No record has the feature 'w'"):
        as_table([{"W": 1}]).match(["w"])
    with pytest.raises(InvalidError, match=r"Row 0 .* 3 values, but the model takes 2"):
        as_table([[1, 2, "a"]]).match(["w", "h"], CLASSES)


def test_an_empty_batch_fits_any_model():
    table = as_table([])
    assert table.numbers(table.match(["w", "h"])).shape == (0, 2)


def test_the_label_is_never_a_feature():
    assert read("1,9,2\n").match(["w", "h"], label=1) == [0, 2]
    with pytest.raises(InvalidError, match="1 value beside the label"):
        read("1,2\n").match(["w", "h"], label=1)
    with pytest.raises(InvalidError, match="cannot be the label"):
        read("w,h\n1,2\n").match(["w", "h"], label=1)


def test_finding_one_column():
    assert read("w,Species\n1,a\n").find("species") == 1
    assert read("1,2,3\n").find("x3") == read("1,2,3\n").find("3") == 2
    with pytest.raises(InvalidError, match="The columns are 'w', 'h'"):
        read("w,h\n1,2\n").find("d")


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["10", " 9", "-1"], [10, 9, -1]),
        (["01", "1", "2"], ["01", "1", "2"]),
        (["1.0", "2.0", "1"], [1, 2, 1]),
        (["1.0", "1.1", "1.10"], ["1.0", "1.1", "1.10"]),
        (["NA", "EU", ""], ["NA", "EU", None]),
        (["e\u0301", "é ", "e"], ["é", "é", "e"]),
    ],
)
def test_labels_in_a_file(cells, labels):
    table = read("x,label\n" + "".join(f"1,{cell}\n" for cell in cells))
    assert spelled_out(table.labels(1)) == labels


def test_cells_of_a_file_against_known_categories():
    table = read("x,c\n1,1\n1,1.0\n1,01\n1,NA\n1,\n1,TRUE\n")
    assert table.codes(1, [1, 2]).tolist() == [0, 0, -2, -1, -1, -2]
    assert table.codes(1, ["01", "NA"]).tolist() == [-2, -2, 0, 1, -1, -2]
    assert table.codes(1, [False, True]).tolist() == [-2, -2, -2, -1, -1, 1]


def test_labels_that_look_alike_are_one_and_are_noted():
    table = read("x,label\n1,Cat\n2,cat\n3,cat\n")
    assert table.labels(1).levels == ["cat"]
    assert "'Cat' and 'cat' were taken as one" in table.notes[-1]
