"""The report's layout in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from report.cases import MARKUP_TEXT, build_mixed_campaign

from bo_planner.report import Origin, write_report

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="no Chromium on PATH")

BROWSER_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-pdf-header-footer"
)
INSPECTION_SCRIPT = """<script>onload = () => { document.body.textContent = "FOUND" + JSON.stringify({
    title: document.title,
    scripts: document.scripts.length,
    imageWidths: [...document.images].map(image => image.naturalWidth),
    urlSchemes: [...document.querySelectorAll("[src], [href]")].map(it => (it.src || it.href).slice(0, 5)),
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    text: document.body.innerText,
}) + "END" }</script>"""


@pytest.fixture(scope="module")
def report_path(tmp_path_factory):
    planner = build_mixed_campaign(
        (MARKUP_TEXT, "w" * 300, "solvent"), ("<b>", "&amp;", MARKUP_TEXT), f"<i>{MARKUP_TEXT}"
    )
    planner.reject(3, MARKUP_TEXT, teach=False)
    return write_report(
        planner.review(), tmp_path_factory.mktemp("page") / "a.html", Origin.from_planner(MARKUP_TEXT)
    )


def run_browser(path, *options):
    # Chromium refuses to start as root with its sandbox on.
    sandbox = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile = f"--user-data-dir={path.parent / 'profile'}"
    command = [BROWSER, *BROWSER_FLAGS.split(), *sandbox, profile, *options, path.as_uri()]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout


@pytest.mark.parametrize("width", [500, 1200])
def test_page_is_self_contained_fits_viewport_and_escapes_text(report_path, width, tmp_path):
    instrumented_path = tmp_path / "instrumented.html"
    instrumented_path.write_text(
        report_path.read_text(encoding="utf-8") + INSPECTION_SCRIPT, encoding="utf-8"
    )
    dom = run_browser(instrumented_path, f"--window-size={width},900", "--dump-dom")
    page_state = json.loads(html.unescape(re.search("FOUND(.*)END", dom, re.DOTALL)[1]))
    assert (page_state["title"], page_state["scripts"], page_state["overflow"]) == (MARKUP_TEXT, 1, 0)
    assert len(page_state["imageWidths"]) == 7 and all(page_state["imageWidths"])
    assert set(page_state["urlSchemes"]) == {"data:"}
    assert (
        f"Rejected by the user: {MARKUP_TEXT}" in page_state["text"]
        and f"<i>{MARKUP_TEXT}" in page_state["text"]
    )


def test_pdf_has_all_images_on_two_to_seven_pages(report_path, tmp_path):
    run_browser(report_path, f"--print-to-pdf={tmp_path / 'report.pdf'}")
    pdf_bytes = (tmp_path / "report.pdf").read_bytes()
    assert 2 <= len(re.findall(rb"/Type /Page\b", pdf_bytes)) <= 7
    assert pdf_bytes.count(b"/Subtype /Image") >= 7
