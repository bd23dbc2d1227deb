"""GET /models/{name}/report."""

from decisor.api.access import Access
from decisor.api.call import Call
from decisor.api.report_schemas import StoredReport
from decisor.api.responses import Response, json_response
from decisor.api.routing import Route
from decisor.api.schemas import VersionOption
from decisor.operations.reports import read_report


@Route(
    "GET /models/{name}/report",
    "Read the report, notes and options of the fit that made a version",
    tag="Learn",
    access=Access.CLASSIFY,
    answer=StoredReport,
    parameter_examples={"name": "fitted"},
)
async def get_report(call: Call, name: str, version: VersionOption = None) -> Response:
    """A version that no fit made, such as by PUT, PATCH or examples, answers 404 `no_report`."""
    catalog, sees = call.service.catalog, call.sees_training_data
    stored = await call.read(read_report, catalog, name, version, sees)
    return await call.compute(json_response, stored, {"vary": "authorization"})
