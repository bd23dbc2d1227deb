"""GET /models/{name}/plot: the decision regions as a picture."""

import threading
from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field, create_model

from decisor.api.call import ThisCall
from decisor.api.contract import Contract
from decisor.api.models import Version
from decisor.api.query import validate
from decisor.api.responses import json_response
from decisor.api.schemas import Shape, Value
from decisor.classifier import Options, parse_options
from decisor.limits import Limits
from decisor.operations import Served
from decisor.plotting import View

router = APIRouter(tags=["Models"])

_MEDIA = {"svg": "image/svg+xml", "png": "image/png"}
# Opened in a tab of its own, an SVG is a document of this origin.
_HEADERS = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'"}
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


@router.get("/models/{name}/plot", summary="Draw the decision regions")
@Contract(query=[View, Policy], answer=PlotAnswer, answer_media=list(_MEDIA.values()))
async def get_plot(call: ThisCall, name: str, version: Version = None) -> Response:
    """Each point is what classify answers there. Undecided regions are hatched."""
    view = validate(View, {key: value for key, value in call.query.items() if key not in _POLICY})
    options = parse_options({key: value for key, value in call.query.items() if key in _POLICY})
    served = await call.model(name, version)
    return await call.run(_drawn, served, view, options, call.service.limits, call.stop)


def _drawn(
    served: Served, view: View, options: Options, limits: Limits, stop: threading.Event
) -> Response:
    from decisor.plotting.plot import plot  # matplotlib is slow to import: not on the event loop

    # A page that asks for JSON has a heading of its own.
    title = "" if view.format == "json" else f"{served.name}, version {served.version}"
    drawn = plot(served.classifier, view, options, title=title, limits=limits, stop=stop)
    if view.format == "json":
        return json_response({"svg": drawn.image.decode(), **drawn.facts})
    return Response(drawn.image, headers=_HEADERS, media_type=_MEDIA[view.format])
