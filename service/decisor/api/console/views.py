"""What the console needs besides the public routes. These are not part of the API's contract."""

from importlib import import_module
from typing import Any

import numpy as np
from fastapi import APIRouter, Response

from decisor.api.call import ThisCall
from decisor.api.contract import Access, Contract
from decisor.api.models import Version
from decisor.api.responses import json_response
from decisor.models import Document
from decisor.table import Cell, Table

router = APIRouter(prefix="/console", include_in_schema=False)

_EDITABLE_VALUES = 5_000  # in one field of a document
_PREVIEW_ROWS, _PREVIEW_CHARACTERS = 5, 200


@router.get("/access")
@Contract(access=Access.CLASSIFY)
async def access(call: ThisCall) -> Response:
    """The console's first request. A plot will follow, so its slow import is started now."""
    is_admin = call.access is Access.ADMIN
    if is_admin:
        call.service.work.submit(import_module, "decisor.plotting.plot")
    return json_response({"admin": is_admin})


@router.get("/models/{name}")
async def outline(call: ThisCall, name: str, version: Version = None) -> Response:
    """A document less its large fields, and how many values each of those holds."""
    served = await call.model(name, version)
    return await call.run(_outline, served.classifier.document)


@router.post("/preview")
@Contract(access=Access.CLASSIFY, tables=True)
async def preview(call: ThisCall) -> Response:
    """A file's columns and first rows, as every other route will read them."""
    table, _ = await call.payload()
    return await call.run(_preview, table)


def _outline(document: Document) -> Response:
    fields = document.plain()
    omitted = {name: size for name in fields if (size := _size(fields[name])) > _EDITABLE_VALUES}
    kept = {name: value for name, value in fields.items() if name not in omitted}
    return json_response({"document": kept, "omitted": omitted})


def _size(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return value.size if isinstance(value, np.ndarray) else 1


def _preview(table: Table) -> Response:
    shown = 30 if table.rows < 20_000 else 8  # showing a column costs a pass over all of it
    columns = [_first_cells(table, column) for column in range(min(table.width, shown))]
    return json_response(
        {
            "rows": table.rows,
            "columns": list(map(table.name, range(table.width))),
            "has_header": table.names is not None,
            "notes": list(table.notes),
            "head": list(zip(*columns, strict=True)),
        }
    )


def _first_cells(table: Table, column: int) -> list[Cell]:
    levels, codes = table.cells(column)
    cells = ["" if code < 0 else levels[code] for code in codes[:_PREVIEW_ROWS].tolist()]
    return [cell[:_PREVIEW_CHARACTERS] if isinstance(cell, str) else cell for cell in cells]
