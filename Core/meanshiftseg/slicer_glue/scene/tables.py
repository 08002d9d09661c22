"""Table nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkTable

Row = Mapping[str, Any]


def columns_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def fill_table(node: Any, rows: Sequence[Row]) -> None:
    """Replace the node's content. A number that a row lacks becomes NaN."""
    table = vtkTable()
    for name in columns_of(rows):
        cells = [row.get(name) for row in rows]
        if any(isinstance(cell, str) for cell in cells):
            column = vtkStringArray()
            for cell in cells:
                column.InsertNextValue(cell or "")
        else:
            column = numpy_to_vtk(np.array(cells, float), deep=True)
        column.SetName(name)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
