"""The host fails where Slicer would. The expected answers are those of the real PythonQt."""

import pytest

application = pytest.importorskip("slicer_host.application", exc_type=ImportError)


@pytest.fixture
def qt():
    application.start_or_skip()
    return __import__("qt")


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("qt.QLabel('x').text()", TypeError),
        ("qt.QComboBox().count()", TypeError),
        ("qt.QTableWidget(2, 2).rowCount()", TypeError),
        ("qt.QPushButton().enabeld = False", AttributeError),
        ("qt.QTimer().singleShot = True", AttributeError),
        ("qt.QLabel(text='x')", (TypeError, ValueError)),
        ("qt.QSpinBox().valueChanged[int]", TypeError),
    ],
)
def test_other_bindings_spellings_fail(qt, code, error):
    with pytest.raises(error):
        exec(code, {"qt": qt})


def test_clicked_overwrites_a_default_argument(qt):
    button, seen = qt.QPushButton(), []
    button.connect("clicked(bool)", lambda value=7: seen.append(value))
    button.connect("clicked()", lambda value=7: seen.append(value))
    button.click()
    assert seen == [False, 7]


def test_an_empty_layout_is_false(qt):
    assert not qt.QVBoxLayout()


@pytest.mark.parametrize("source", ["slot", "observer"])
def test_an_exception_that_slicer_would_only_print_fails_the_test(qt, source):
    def provoke(panel):
        if source == "slot":
            button = qt.QPushButton()
            button.connect("clicked()", lambda: 1 / 0)
            button.click()
        else:
            node = type(panel.logic.getParameterNode())()
            node.AddObserver("ModifiedEvent", lambda *_: 1 / 0)
            node.Modified()

    with pytest.raises(ZeroDivisionError), application.open_panel("PriorMeanShift") as panel:
        provoke(panel)
