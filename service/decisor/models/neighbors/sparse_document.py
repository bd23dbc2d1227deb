"""The sparse form of `samples` and `prototypes`, for models with text."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field, GetPydanticSchema, ValidationInfo
from pydantic_core import core_schema

from decisor.engine.sparse import SparseRows
from decisor.fields import Matrix, Path, Positions, Schema, Vector, check_each, parse_array, refuse
from decisor.table import Floats


class SparseMatrix(Schema):
    """Rows by their entries that are not zero, in compressed sparse row form."""

    starts: Positions = Field(description="Where each row's entries start, then their number.")
    columns: Positions = Field(description="Each entry's encoded column, ascending within a row.")
    values: Vector

    def __len__(self) -> int:
        return max(0, len(self.starts) - 1)

    def check(self, width: int, *path: Path) -> None:
        starts, columns = self.starts, self.columns
        if len(columns) != len(self.values):
            refuse("Give one value for each of `columns`.", *path, "values")
        if not len(self) or starts[0] or starts[-1] != len(columns) or np.diff(starts).min() < 0:
            refuse("These must rise from 0 to the number of `columns`.", *path, "starts")
        detail = f"A column must be from 0 to {width - 1:,}, and above the one before in its row."
        places = self.rows(width).rows * width + columns
        good = (columns >= 0) & (columns < width) & (np.diff(places, prepend=-1) > 0)
        check_each(good, detail, *path, "columns")

    def rows(self, width: int) -> SparseRows:
        return SparseRows(self.starts.astype(np.intp), self.columns, self.values, width)


def sparse_fields(rows: SparseRows) -> dict[str, Any]:
    order = (rows.rows * rows.width + rows.columns).argsort()
    return {"starts": rows.starts, "columns": rows.columns[order], "values": rows.values[order]}


def _points(value: object, _: object, info: ValidationInfo) -> Floats | SparseMatrix:
    if isinstance(value, Mapping | SparseMatrix):
        return SparseMatrix.model_validate(value, context=info.context)
    return parse_array(value, 2, info)


_EITHER: Any = Matrix | SparseMatrix
Points = Annotated[
    Floats | SparseMatrix,
    GetPydanticSchema(
        lambda _, handler: core_schema.with_info_wrap_validator_function(
            _points, handler.generate_schema(_EITHER)
        )
    ),
]
