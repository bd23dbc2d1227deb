"""Text from the command line."""

from tests.support.needs import ROOT


def test_fit_classify_and_evaluate_a_file_of_texts(decisor):
    assert "n-grams, and takes" in decisor("fit", "t", str(ROOT / "examples" / "tickets.csv")).out
    texts = b'text\n"Where is my parcel, please?"\nI forgot my password 2 weeks ago\n'
    answer = decisor("classify", "t", stdin=texts).out.splitlines()
    assert ["delivery" in answer[1], "account" in answer[2]] == [True, True]
    labelled = b"text,label\nWhere is my parcel?,delivery\nzzqx,none\nmy parcel,none\n"
    report = decisor("evaluate", "t", "--out-of-scope", "none", stdin=labelled).out
    assert "Out of scope: 1 of 2 were caught." in report
