"""POST /models/{name}/compare."""

from typing import Any

from pydantic import ConfigDict, Field

from decisor.api.access import Access
from decisor.api.call import Call
from decisor.api.query import validate
from decisor.api.report_schemas import Figures
from decisor.api.responses import Response, json_response
from decisor.api.routes.learning import Labels, Rows, read_labelled
from decisor.api.routing import Route
from decisor.api.schemas import Shape, VersionOrAlias
from decisor.engine.result import Label
from decisor.learning.comparison import compare
from decisor.learning.options import Labelling


class CompareOptions(Labelling):
    model_config = ConfigDict(strict=True)

    first: VersionOrAlias = Field("live", description="A version's number, or an alias.")
    second: VersionOrAlias = Field("live", description="The version to compare it with.")
    keep: list[str] = Field([], max_length=100, description="Columns to give with each row.")


class CompareRequest(CompareOptions, Rows):
    pass


class Difference(Shape):
    row: int = Field(description="Its place among the rows, from 0.")
    labels: list[Label | None] = Field(description="What each version decided.")
    truth: Label | None = None
    kept: dict[str, Any] = Field({}, description="The cells of the columns in `keep`.")


class Compared(Shape):
    model: str
    versions: list[int]
    rows: int
    agreement: float | None = Field(description="The share of rows that get the same label.")
    figures: list[Figures] | None = Field(description="Each version's; null without true labels.")
    differences: list[Difference]
    notes: list[str]


@Route(
    "POST /models/{name}/compare",
    "Compare two versions on the same rows",
    tag="Releases",
    access=Access.CLASSIFY,
    tables=True,
    query=(CompareOptions, Labels),
    body=CompareRequest,
    example={"second": 1, "samples": [[6, 5], [3, 4]], "labels": ["W2", "W1"]},
    csv_example="x1,x2,label\n6,5,W2\n3,4,W1\n",
    answer=Compared,
)
async def compare_versions(call: Call, name: str) -> Response:
    """The rows on which they differ and, if the rows are labelled, the figures of `evaluate`."""
    (table, labels), fields = await read_labelled(call, name)
    asked = validate(CompareOptions, fields)
    pair = [await call.model(name, version) for version in (asked.first, asked.second)]
    call.reserve(8 * table.rows * table.width)
    models = [each.classifier for each in pair]
    found = await call.compute(
        compare, models, table, labels, asked.label, asked.keep, call.context()
    )
    call.rows = table.rows
    answer = {"model": name, "versions": [each.version for each in pair], **found}
    return await call.compute(json_response, answer)
