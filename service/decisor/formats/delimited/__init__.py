"""CSV and its relatives, as people save them.

`layout` judges the first rows. `reader` then reads the rest row by row with Python's csv module,
or by the compiled reader (`loops`, `scan` and `compiled`), which must give the same table.
"""

from decisor.formats.delimited.layout import Hints
from decisor.formats.delimited.reader import read

__all__ = ["Hints", "read"]
