"""The record of decisions: writing it, reading it, joining outcomes to it, and monitoring.

Rows are stored in blocks (`blocks.py`). The `recorder` appends a block for each commit. In the
background, `tidying` merges small blocks, indexes the ids (`index.py`) and erases what has
expired. `listing` and `export` read rows, `outcomes` labels them, `rewriting` erases them, and
`monitor` adds up the blocks' summaries.

Importing these modules loads pyarrow and numba, so `keeper` does that only when a model needs it.
"""
