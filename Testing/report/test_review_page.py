import json
import re
import shutil
import subprocess
from html import unescape

import pytest

from meanshiftseg.report.picture import draw
from meanshiftseg.report.review_page import Entry, write_review_page
from meanshiftseg.study.methods import NODULE
from support.runs import noise_volume, three_results

COUNT = 2000
HOSTILE = '</template><img src=x onerror="document.title=1">'
USER = """<script>
const seen = {};
const look = (name) => seen[name] = [document.querySelector("output").value,
  ...[...document.querySelectorAll("tbody tr")].slice(0, 3).map((row) => row.cells[1].dataset.text)];
const press = (text) => [...document.querySelectorAll("button")].find((each) => each.textContent === text).click();
look("opened");
press("Next"); look("next");
press("Volume"); look("ascending");
press("Volume"); look("descending");
press("Case"); look("by name");
const box = document.querySelector("input");
box.value = "VESSEL"; box.dispatchEvent(new Event("input")); look("searched");
seen.title = document.title;
seen.counted = [...document.querySelectorAll(".histogram b")].reduce((sum, bar) => sum + Number(bar.textContent), 0);
document.body.textContent = JSON.stringify(seen);
</script>"""


def test_two_thousand_objects_in_a_browser(tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs Chromium")
    volume = noise_volume()
    (picture := tmp_path / "1.svg").write_text(draw(volume, three_results(volume)[0], is_lung=True), encoding="utf-8")
    accepted = {"name": "Nodule 1", "status": "accepted", "reason": ""}
    rows = [
        {"case": f"c{n}", **accepted, "volume_mm3": n + 1.0, "equivalent_diameter_mm": n / 99} for n in range(COUNT)
    ]
    rows[700] |= {"status": "doubtful", "reason": "Like a vessel."}
    rows[900] |= {"follow_up_status": "failed", "follow_up_reason": "It has gone."}
    entries = [Entry(row, "a/report.html", [picture]) for row in rows]
    entries.append(Entry({"case": HOSTILE, "status": "error", "reason": HOSTILE}))
    write_review_page(page := tmp_path / "report.html", NODULE, list(rows[0]), lambda: iter(entries))
    with page.open("a") as file:
        file.write(USER)

    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [
        browser,
        "--headless",
        "--no-sandbox",
        f"--user-data-dir={tmp_path}",
        *offline,
        "--dump-dom",
        page.as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert json.loads(unescape(re.search("<body>(.*)</body>", shown, re.DOTALL)[1])) == {
        "opened": ["1 to 100 of 2001", HOSTILE, "c700", "c900"],
        "next": ["101 to 200 of 2001", "c97", "c98", "c99"],
        "ascending": ["1 to 100 of 2001", "c0", "c1", "c2"],
        "descending": ["1 to 100 of 2001", "c1999", "c1998", "c1997"],
        "by name": ["1 to 100 of 2001", HOSTILE, "c0", "c1"],
        "searched": ["1 to 1 of 1", "c700"],
        "title": "Nodule cohort review",
        "counted": COUNT,
    }
