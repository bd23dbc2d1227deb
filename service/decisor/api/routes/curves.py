"""GET /models/{name}/curves: each feature's curve in an additive model."""

from pydantic import Field

from decisor.api.call import Call
from decisor.api.query import validate
from decisor.api.responses import Response, json_response
from decisor.api.routes.plots import IMAGE_HEADERS, IMAGE_MEDIA
from decisor.api.routing import Route
from decisor.api.schemas import Shape, Value, VersionOption
from decisor.operations.plot import draw_curves
from decisor.plotting import CurveView


class Curve(Shape):
    feature: str
    thresholds: list[float] | None = Field(None, description="Where a number's steps end.")
    categories: list[Value] | None = Field(None, description="In place of `thresholds`.")
    scores: list[list[float]] = Field(
        description="What is added to each class's score: a row for each category, or for the "
        "values up to each threshold and then for those above the last."
    )
    missing: list[float] | None = Field(description="For a missing value, if the trees take one.")


class CurvesAnswer(Shape):
    svg: str
    curves: list[Curve]
    notes: list[str] = Field(description="The text under the plots.")


@Route(
    "GET /models/{name}/curves",
    "Draw the curves of an additive model",
    tag="Models",
    query=(CurveView,),
    answer=CurvesAnswer,
    parameter_examples={"name": "loans"},
    answer_media=tuple(IMAGE_MEDIA.values()),
)
async def get_curves(call: Call, name: str, version: VersionOption = None) -> Response:
    """A feature's curve is the sum of the trees that test it alone."""
    view = validate(CurveView, call.query)
    drawn = await draw_curves(call, await call.model(name, version), view)
    if view.format == "json":
        return await call.compute(json_response, {"svg": drawn.image.decode(), **drawn.facts})
    return Response(drawn.image, IMAGE_MEDIA[view.format], IMAGE_HEADERS)
