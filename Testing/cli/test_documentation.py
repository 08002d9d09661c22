import re
import shlex

from meanshiftseg.cli.arguments import build_parser
from support.reference import PAGE, reference_page


def test_the_parameter_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference_page(), "Run: python Testing/support/reference.py"


def test_the_documented_commands_parse():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGE.parent.glob("*.md")).replace("\\\n", "")
    commands = re.findall(r"^ *meanshiftseg ((?:demo|nodule|surface|batch)\b.*)", text, re.MULTILINE)
    parsed = {build_parser().parse_args(shlex.split(command, comments=True)).command for command in commands}
    assert parsed == {"demo", "nodule", "surface", "batch"}
