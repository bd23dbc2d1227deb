"""The use cases, free of HTTP: storing, releasing, serving and monitoring models."""

from decisor.operations.catalog import Catalog, Written
from decisor.operations.loader import Served
from decisor.operations.names import NAME_PATTERN
from decisor.operations.write_options import WriteOptions

__all__ = ["NAME_PATTERN", "Catalog", "Served", "WriteOptions", "Written"]
