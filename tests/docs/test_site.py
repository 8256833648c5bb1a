"""The site lists every page, its search works, and it asks no outside host for anything. `make docs` checks links."""

import functools
import re
import shutil
import subprocess
import sys
import threading
import time
import tomllib
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

import thinkingbox_data as tb

ROOT = Path(__file__).parents[2]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def test_the_navigation_has_every_page_once():
    listed = []
    for section in tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"]:
        [pages] = section.values()
        listed += [pages] if isinstance(pages, str) else pages
    assert sorted(listed) == sorted(str(page.relative_to(ROOT / "docs")) for page in ROOT.glob("docs/**/*.md"))


def test_the_workflow_has_the_targets_of_the_ci_script():
    workflow = yaml.safe_load((ROOT / ".github/workflows/ci.yml").read_text())
    targets = " ".join(re.findall(r"\bmake (.*)", (ROOT / ".ci/run").read_text())).split()
    assert workflow["jobs"]["make"]["strategy"]["matrix"]["target"] == targets


class PausingHandler(SimpleHTTPRequestHandler):
    """Pauses halfway through the API reference, so that a test that looks too early fails every time."""

    def copyfile(self, source, outputfile):
        content = source.read()
        middle = len(content) // 2
        outputfile.write(content[:middle])
        if self.path.startswith("/reference/api/"):
            time.sleep(3)
        outputfile.write(content[middle:])


@pytest.fixture
def site(tmp_path):
    """The address of a fresh build."""
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "zensical.toml", tmp_path)  # the API reference comes from the installed packages
    subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=tmp_path, check=True)
    handler = functools.partial(PausingHandler, directory=tmp_path / "build/site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on PATH")
def test_the_search_leads_to_the_api_reference_and_nothing_comes_from_outside(site):
    requested = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*QUIET, ONLY_LOOPBACK])
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.context.on("request", lambda request: requested.append(request.url))
        page.goto(site)
        page.locator(".md-search__button").click()
        page.get_by_role("combobox").fill("grpo_arguments")
        page.locator('a[href*="reference/api/"][href*="grpo_arguments"]').first.click()
        page.wait_for_url(re.compile("reference/api/"), wait_until="load")
        expect(page.locator("h1")).to_contain_text("Python API", timeout=120_000)

        headings = page.locator("h3").evaluate_all("headings => headings.map(heading => heading.id)")
        assert {f"thinkingbox_data.{name}" for name in tb.__all__} <= set(headings)
        assert page.locator("tr", has_text="looks_clean").filter(has_text="closed tidily").count() == 1
        browser.close()
    assert [url for url in requested if not url.startswith((site, "blob:", "data:"))] == []
