import re
from pathlib import Path

import pytest

import meanshiftseg as ms
from meanshiftseg.phantoms.chest import two_nodules

ROOT = Path(__file__).resolve().parents[1]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_every_nodule_measurement_is_described():
    phantom, text = two_nodules(), (ROOT / "docs" / "measurements.md").read_text(encoding="utf-8")
    keys = ms.segment_nodule(phantom.image, phantom.seeds[0]).measurements
    assert not [key for key in keys if f"`{key}`" not in text and not re.search("_start_|_end_|_radius_", key)]
