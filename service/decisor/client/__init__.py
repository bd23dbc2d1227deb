"""The Python client. It imports neither the server nor, until arrays are used, numpy."""

from decisor.client.answers import Classification, Evaluation, Fitted, Summary, Undecided
from decisor.client.columns import ColumnRoutes
from decisor.client.records import RecordRoutes
from decisor.client.releases import ReleaseRoutes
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


class Client(ColumnRoutes, RecordRoutes, ReleaseRoutes, BlockingSession):
    """A Decisor server, from Python. Threads may share one client.

    `url` and `api_key` default to DECISOR_URL and DECISOR_API_KEY. `timeout` is the seconds to
    wait for any data. `batch_bytes` is the size at which `classify` splits a batch.
    Other keywords, such as `verify` or `headers`, go to httpx.
    """


class AsyncClient(ColumnRoutes, RecordRoutes, ReleaseRoutes, AsyncSession):
    """`Client` for asyncio: the same arguments, and the same methods as coroutines."""
