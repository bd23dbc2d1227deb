"""Samples from any source, behind one interface."""

from decisor.table.array import ArrayTable
from decisor.table.base import Table
from decisor.table.cells import Cell, Coded, Floats, Indices, Lookup
from decisor.table.document_arrays import as_matrix
from decisor.table.objects import as_labels, as_table
from decisor.table.refusals import join_refusals

__all__ = [
    "ArrayTable",
    "Cell",
    "Coded",
    "Floats",
    "Indices",
    "Lookup",
    "Table",
    "as_labels",
    "as_matrix",
    "as_table",
    "join_refusals",
]
