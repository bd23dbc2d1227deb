"""POST /models/{name}/columns."""

from pydantic import Field

from decisor.api.call import Call
from decisor.api.responses import Response, json_response
from decisor.api.routes.learning import FitRequest, Labels, read_labelled
from decisor.api.routing import Route
from decisor.api.schemas import ColumnEntry, Shape
from decisor.engine.result import Label
from decisor.learning.options import FitOptions
from decisor.operations.learn import preview_columns


class CheckedColumn(ColumnEntry):
    problem: str | None = Field(description="What in this column would stop the fit.")


class Columns(Shape):
    rows: int
    label: str | None = Field(description="null if the labels were sent apart, or were not found.")
    classes: list[Label] | None = Field(description="null if the labels are not usable.")
    columns: list[CheckedColumn]
    notes: list[str] = Field(
        description="Guesses made in reading, and any trouble with the labels."
    )


@Route(
    "POST /models/{name}/columns",
    "List a table's columns as a fit would take them",
    tag="Learn",
    tables=True,
    query=(FitOptions, Labels),
    body=FitRequest,
    example={"samples": [{"price": "$5", "label": "a"}, {"price": "$70", "label": "b"}]},
    csv_example="when,price,label\n2025-03-31,$5,a\n2025-04-01,$70,b\n",
    answer=Columns,
    parameter_examples={"name": "fitted"},
)
async def list_columns(call: Call, name: str) -> Response:
    """It takes the request of a fit, but fits and stores nothing. The model need not exist."""
    (table, labels), fields = await read_labelled(call)
    return json_response(await preview_columns(call, name, table, labels, fields))
