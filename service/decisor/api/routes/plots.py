"""GET /models/{name}/plot: the decision regions as a picture."""

from typing import Any

from pydantic import Field, create_model

from decisor.api.call import Call
from decisor.api.query import validate
from decisor.api.responses import Response, json_response
from decisor.api.routing import Route
from decisor.api.schemas import Shape, Value, VersionOption
from decisor.classifier import Options, parse_options
from decisor.operations.plot import draw
from decisor.plotting import View

IMAGE_MEDIA = {"svg": "image/svg+xml", "png": "image/png"}
# Opened in a tab of its own, an SVG is a document of this origin.
IMAGE_HEADERS = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'"}
_POLICY: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in Options.model_fields.items()
    if name != "include"
}
Policy = create_model("Policy", __config__=Options.model_config, **_POLICY)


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
    query=(View, Policy),
    answer=PlotAnswer,
    answer_media=tuple(IMAGE_MEDIA.values()),
)
async def get_plot(call: Call, name: str, version: VersionOption = None) -> Response:
    """Each point is what classify answers there. Undecided regions are hatched."""
    view = validate(View, {key: value for key, value in call.query.items() if key not in _POLICY})
    options = parse_options({key: value for key, value in call.query.items() if key in _POLICY})
    drawn = await draw(call, await call.model(name, version), view, options)
    if view.format == "json":
        return json_response({"svg": drawn.image.decode(), **drawn.facts})
    return Response(drawn.image, IMAGE_MEDIA[view.format], IMAGE_HEADERS)
