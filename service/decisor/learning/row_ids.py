"""Reading the ids of training rows from a table."""

import numpy as np

from decisor.errors import InvalidError
from decisor.fields import refuse_option
from decisor.learning.labels import Labelled
from decisor.models.neighbors.document import MAX_ID_LENGTH
from decisor.table import Table
from decisor.table.cells import plain, spelling


def id_column(table: Table, name: str, label: int | None) -> int:
    try:
        column = table.find(name)
    except InvalidError as error:
        refuse_option("id", error.detail)
    if column == label:
        refuse_option("id", "This is the label column. Name the one that identifies each row.")
    return column


def read_ids(found: Labelled, name: str) -> list[str]:
    """Each labelled row's id, as text. Several rows may share one."""
    column, is_labelled = id_column(found.table, name, found.column), found.codes >= 0
    levels, codes = found.table.cells(column)
    texts = np.array([*(spelling(plain(level)).strip() for level in levels), ""], dtype=object)
    is_usable = np.array([0 < len(text) <= MAX_ID_LENGTH for text in texts])
    if (unusable := is_labelled & ~is_usable[codes]).any():
        detail = f"an id must have 1 to {MAX_ID_LENGTH} characters. Give every row one."
        raise found.table.refuse(int(unusable.argmax()), column, detail)
    ids: list[str] = texts[codes[is_labelled]].tolist()
    return ids
