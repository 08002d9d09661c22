"""Form rows made from a parameter dataclass."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _
from slicer.i18n import translate

from meanshiftseg.model.parameters import Parameters, Setting

_CHOICE_TITLES = {"um": "µm", "mm": "mm", "msgvf": "MSGVF", "gvf": "GVF"}
_WORDS_WITHOUT_TITLE = {"hu"}


class SettingsForm:
    """An editor per setting, named ``<setting>Editor``. ``changed`` is called with a setting's name and new value."""

    def __init__(self, kind: type[Parameters], basic: Any, advanced: Any, changed: Callable[[str, Any], None]) -> None:
        self._changed, self._showing = changed, False
        self.editors = {each.name: self._editor(each) for each in kind.settings()}
        for each in kind.settings():
            editor = self.editors[each.name]
            editor.objectName = f"{each.name}Editor"
            editor.toolTip = translate("Settings", each.help)
            words = " ".join(word for word in each.name.split("_") if word not in _WORDS_WITHOUT_TITLE)
            (advanced if each.advanced else basic).addRow(translate("Settings", words.capitalize()) + ":", editor)

    def show(self, parameters: Parameters) -> None:
        self._showing = True
        try:
            for each in parameters.settings():
                editor, value = self.editors[each.name], getattr(parameters, each.name)
                if each.choices:
                    editor.currentIndex = _choices(each).index(value)
                elif each.kind is bool:
                    editor.checked = value
                elif editor.value != (value or 0):  # setting it would disturb typing
                    editor.value = value or 0
        finally:
            self._showing = False

    def _editor(self, setting: Setting) -> Any:
        def report(value: Any) -> None:
            if not self._showing:
                self._changed(setting.name, value)

        if setting.choices:
            editor = qt.QComboBox()
            for choice in _choices(setting):
                title = _CHOICE_TITLES.get(choice, choice.capitalize()) if choice else _("Not stated")
                editor.addItem(translate("Settings", title))
            editor.connect("currentIndexChanged(int)", lambda index: report(_choices(setting)[index]))
        elif setting.kind is bool:
            editor = qt.QCheckBox()
            editor.connect("toggled(bool)", report)
        else:
            editor = _spin_box(setting)
            signal = f"valueChanged({'int' if setting.kind is int else 'double'})"
            editor.connect(signal, lambda value: report(value or None if setting.default is None else value))
        return editor


def _choices(setting: Setting) -> list[str | None]:
    return [None, *setting.choices] if setting.default is None else [*setting.choices]


def _spin_box(setting: Setting) -> Any:
    assert setting.limits is not None
    low, high = setting.limits
    editor = qt.QSpinBox() if setting.kind is int else qt.QDoubleSpinBox()
    if setting.default is None:  # shown as zero
        editor.decimals, editor.specialValueText, low = 4, _("Estimate"), 0
    elif setting.kind is float:
        editor.decimals, editor.singleStep = (2, 0.1) if high - low <= 1 else (0, 10.0)
    editor.setRange(setting.kind(low), setting.kind(high))
    editor.suffix = f" {setting.unit}" if setting.unit else ""
    editor.keyboardTracking = False
    return editor
