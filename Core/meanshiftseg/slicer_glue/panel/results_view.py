"""The panel's table of results."""

from collections.abc import Callable, Sequence
from html import escape, unescape
from typing import Any

import qt
from slicer.i18n import translate

from meanshiftseg.report.page import format_value, headline_columns, title_and_unit
from meanshiftseg.slicer_glue.scene.tables import Row, columns_of

_STATUS_COLORS = {"accepted": "#2e9e4f", "doubtful": "#d98200", "failed": "#d6453d"}


class ResultsView:
    """Shows the headline columns of rows. Rows are known by their number, which lasts when an object is redone."""

    def __init__(self, table: Any, method: str, chosen: Callable[[], None]) -> None:
        self._table, self._method, self._chosen = table, method, chosen
        self._columns: list[str] = []
        self._numbers: list[int] = []
        self._cells: list[list[str]] = []
        self._filling = False
        table.connect("itemSelectionChanged()", self._on_selection)

    @property
    def selected(self) -> int | None:
        row = self._table.currentRow()
        return self._numbers[row] if 0 <= row < len(self._numbers) else None

    def show(self, numbers: Sequence[int], rows: Sequence[Row]) -> None:
        """Rewrite the rows that differ. A new row becomes the selected one."""
        new = set(numbers) - set(self._numbers)
        selected = max(new) if new else self.selected
        columns = ["name", "status", *headline_columns(self._method, columns_of(rows)), "reason"]
        cells = [[unescape(format_value(row.get(column))) for column in columns] for row in rows]
        self._filling = True
        if columns != self._columns:
            self._table.columnCount, self._cells = len(columns), []
            self._table.setHorizontalHeaderLabels([_title(column) for column in columns])
        self._table.rowCount = len(rows)
        for index, texts in enumerate(cells):
            if self._cells[index : index + 1] != [texts]:
                self._fill_row(index, texts)
        if len(self._cells) <= 1:
            self._table.resizeColumnsToContents()
        self._columns, self._numbers, self._cells = columns, list(numbers), cells
        if selected is not None and selected in numbers:
            self._table.setCurrentCell(self._numbers.index(selected), 0)
        self._filling = False

    def select_next_flagged(self) -> None:
        """Go to the next row that is not accepted, starting over at the end."""
        flagged = [index for index, texts in enumerate(self._cells) if texts[1] != "accepted"]
        following = [index for index in flagged if index > self._table.currentRow()] or flagged
        if following:
            self._table.setCurrentCell(following[0], 0)

    def _fill_row(self, index: int, texts: Sequence[str]) -> None:
        for column, text in enumerate(texts):
            item = qt.QTableWidgetItem(translate("Results", text) if column == 1 else text)
            item.setToolTip(f"<p>{escape(texts[-1])}</p>" if texts[-1] else "")
            if column == 1:
                item.setForeground(qt.QBrush(qt.QColor(_STATUS_COLORS[text])))
            self._table.setItem(index, column, item)

    def _on_selection(self) -> None:
        if not self._filling:
            self._chosen()


def _title(column: str) -> str:
    title, unit = title_and_unit(column)
    return translate("Results", unescape(title)) + (f"\n({unit})" if unit else "")
