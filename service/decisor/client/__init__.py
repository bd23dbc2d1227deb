"""The Python client. It imports neither the server nor, until arrays are used, numpy."""

from decisor.client.answers import Classification, Evaluation, Fitted, Summary, Undecided
from decisor.client.routes.classify import ClassifyRoutes
from decisor.client.routes.learning import LearningRoutes
from decisor.client.routes.models import ModelRoutes
from decisor.client.routes.records import RecordRoutes
from decisor.client.routes.releases import ReleaseRoutes
from decisor.client.session import AsyncSession, BlockingSession

__all__ = [
    "AsyncClient",
    "Classification",
    "Client",
    "Evaluation",
    "Fitted",
    "Summary",
    "Undecided",
]


class _AllRoutes(ClassifyRoutes, LearningRoutes, ModelRoutes, RecordRoutes, ReleaseRoutes):
    pass


class Client(_AllRoutes, BlockingSession):
    """A Decisor server, from Python. Threads may share one client.

    `url` and `api_key` default to DECISOR_URL and DECISOR_API_KEY. `timeout` is the seconds to
    wait for any data. `batch_bytes` is the size at which `classify` splits a batch.
    Other keywords, such as `verify` or `headers`, go to httpx.
    """


class AsyncClient(_AllRoutes, AsyncSession):
    """`Client` for asyncio: the same arguments, and the same methods as coroutines."""
