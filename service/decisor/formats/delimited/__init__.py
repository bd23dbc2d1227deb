"""CSV and its relatives, as people save them."""

from decisor.formats.delimited.layout import Hints
from decisor.formats.delimited.reader import read

__all__ = ["Hints", "read"]
