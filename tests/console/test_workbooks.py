"""A workbook goes in and a workbook comes out, in the browser."""

import io

import openpyxl

from tests.support.browser import downloaded, open_tab
from tests.support.http import REGIONS, ok
from tests.support.tables import xlsx


def test_the_sheet_of_the_model_is_classified_and_downloaded(page, service):
    ok(service.put("/models/sheets", json=REGIONS), 201)
    cover = [["Column", "Meaning"], ["x1", "width"], ["x2", "height"]]
    body = xlsx(about=cover, data=[["id", "x1", "x2"], ["007", 6, 5], ["Total", 3, 4]])
    page.goto("#/models/sheets")
    open_tab(page, "Classify a file")
    file = {"name": "new.xlsx", "mimeType": "application/octet-stream", "buffer": body}
    page.locator("input[type=file]").set_input_files(file)
    answers = openpyxl.load_workbook(io.BytesIO(downloaded(page, "Download as xlsx"))).active
    assert list(answers.values) == [
        ("id", "x1", "x2", "label", "reason"),
        ("007", "6", "5", "W2", None),
        ("Total", "3", "4", None, "ambiguous"),
    ]
