"""GET /models/{name}/plot: the decision regions as a picture."""

from pydantic import Field

from decisor.api.call import Call
from decisor.api.query import take_fields, validate
from decisor.api.responses import Response, json_response
from decisor.api.routing import Route
from decisor.api.schemas import Shape, Value, VersionOption
from decisor.classify_options import Overrides, parse_options
from decisor.operations.plot import draw
from decisor.plotting import View

IMAGE_MEDIA = {"svg": "image/svg+xml", "png": "image/png"}
# Opened in a tab of its own, an SVG is a document of this origin.
IMAGE_HEADERS = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'"}


class PlotAxis(Shape):
    name: str
    range: tuple[float, float] | None = None
    categories: list[Value] | None = Field(None, description="In equal bands, in place of `range`.")


class PlotAnswer(Shape):
    svg: str
    frame: dict[str, float] = Field(
        description="`left`, `top`, `width` and `height` of the regions, as fractions of the image."
    )
    x: PlotAxis
    y: PlotAxis | None = Field(description="null for a model with one feature.")
    typical: list[Value] = Field(description="Where each feature is held, unless `hold` says.")
    colours: list[str] = Field(description="One for each class.")
    notes: list[str] = Field(description="The text under the legend.")


@Route(
    "GET /models/{name}/plot",
    "Draw the decision regions",
    tag="Models",
    query=(View, Overrides),
    answer=PlotAnswer,
    answer_media=tuple(IMAGE_MEDIA.values()),
)
async def get_plot(call: Call, name: str, version: VersionOption = None) -> Response:
    """Each point is what classify answers there. Undecided regions are hatched."""
    overrides = take_fields(Overrides, call.query)
    view, options = validate(View, call.query), parse_options(overrides)
    drawn = await draw(call, await call.model(name, version), view, options)
    if view.format == "json":
        return json_response({"svg": drawn.image.decode(), **drawn.facts})
    return Response(drawn.image, IMAGE_MEDIA[view.format], IMAGE_HEADERS)
