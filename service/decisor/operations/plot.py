"""Drawing a stored model's decision regions."""

from typing import TYPE_CHECKING

from decisor.classifier import Options
from decisor.operations.job import Job
from decisor.operations.loader import Served
from decisor.plotting import View

if TYPE_CHECKING:
    from decisor.plotting.plot import Plot


async def draw(job: Job, served: Served, view: View, options: Options) -> "Plot":
    # A page that asks for JSON has a heading of its own.
    title = "" if view.format == "json" else f"{served.name}, version {served.version}"
    limits, stop = job.service.limits, job.stop

    def in_thread() -> "Plot":
        from decisor.plotting.plot import plot  # matplotlib is too slow to import on the loop

        return plot(served.classifier, view, options, title=title, limits=limits, stop=stop)

    return await job.compute(in_thread)
