"""The use cases, free of HTTP: storing models and serving them."""

from decisor.catalog.catalog import Catalog, Written
from decisor.catalog.guard import Guard
from decisor.catalog.names import NAME_PATTERN, check_name
from decisor.catalog.serving import Served

__all__ = ["NAME_PATTERN", "Catalog", "Guard", "Served", "Written", "check_name"]
