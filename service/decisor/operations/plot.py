"""Drawing a stored model's decision regions, or its curves."""

from typing import TYPE_CHECKING

from decisor.classify_options import Options
from decisor.operations.job import Job
from decisor.operations.loader import Served
from decisor.plotting import CurveView, View

if TYPE_CHECKING:
    from decisor.plotting.plot import Plot


async def draw(job: Job, served: Served, view: View, options: Options) -> "Plot":
    job.caller.check_options(options)
    title, limits, stop = _title(served, view), job.service.limits, job.stop

    def in_thread() -> "Plot":
        from decisor.plotting.plot import plot  # matplotlib is too slow to import on the loop

        return plot(served.classifier, view, options, title=title, limits=limits, stop=stop)

    return await job.compute(in_thread)


async def draw_curves(job: Job, served: Served, view: CurveView) -> "Plot":
    def in_thread() -> "Plot":
        from decisor.plotting.curves import plot_curves

        return plot_curves(served.classifier, view, _title(served, view))

    return await job.compute(in_thread)


def _title(served: Served, view: View | CurveView) -> str:
    """A page that asks for JSON has a heading of its own."""
    return "" if view.format == "json" else f"{served.name}, version {served.version}"
