"""Table nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkTable

from meanshiftseg.files.messages import one_line
from meanshiftseg.study.table import Row, columns_of

if TYPE_CHECKING:
    from slicer import vtkMRMLTableNode


def fill_table(node: vtkMRMLTableNode, rows: Sequence[Row]) -> None:
    """Replace the node's content. A number that a row lacks becomes NaN."""
    table = vtkTable()
    for name in columns_of(rows, ()):
        cells = [row.get(name) for row in rows]
        if any(isinstance(cell, str) for cell in cells):
            column = vtkStringArray()
            for cell in cells:
                column.InsertNextValue("" if cell is None else one_line(str(cell)))  # a tab would split the saved cell
        else:
            column = numpy_to_vtk(np.array(cells, float), deep=True)
        column.SetName(name)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
