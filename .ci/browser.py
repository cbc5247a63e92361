#!/usr/bin/env python3
"""The page and the viewer in Chromium, and the tables in pandas. Needs chromium, playwright, pandas and pyarrow."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import xml.etree.ElementTree as xml
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import pandas
from playwright.sync_api import Browser, Page, expect, sync_playwright

REPOSITORY = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("RSILAB", REPOSITORY / "target/release/rsilab")).absolute()
MARKUP = "</pre></svg><img src=x onerror=alert(1)><script>alert(1)</script>"
FORMULA = "=1+1<b>"
REPLY = f"replied {MARKUP}\x1b[31m"
PHONE = 360


def rsilab(line: str, *more: str) -> Any:
    return json.loads(subprocess.check_output([BINARY, *line.split(), *more, "--json"]))


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": REPLY}, "finish_reason": "stop"}]}).encode())

    def log_message(self, *_: Any) -> None:
        pass


def hostile_study() -> Any:
    """The scripted example, with markup in its name, diff, prompts, replies and own words, and formulas as families."""
    example = REPOSITORY / "examples/negative"
    Path("table.csv").write_text((example / "table.csv").read_text().replace("\np", f"\n{FORMULA}p"))
    rsilab("init scenario --pool table.csv --group plate --candidate dose --outcome yield --queries 1")
    shutil.copy(example / "program.star", "scenario")
    improver = (example / "improver.star").read_text().replace("dose - 1]", f"dose - 1]  # {MARKUP}")
    improver = improver.replace("return answer", f"return answer | {{'hypothesis': '{MARKUP}'}}")
    improver = improver.replace("    text = ctx.program", f"    ctx.model('asked {MARKUP}')\n    text = ctx.program")
    Path("scenario/improver.star").write_text(improver)
    scenario = Path("scenario/scenario.yaml")
    scenario.write_text(re.sub(r"(?m)^scenario_id:.*", f"scenario_id: '{MARKUP}'", scenario.read_text()))
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        model = f"--model mock --model-url http://127.0.0.1:{server.server_port}/v1"
        rsilab(f"run scenario --out study --arms recursive,frozen --lineages 2 --attempts 4 {model}")
        rsilab("assess study")
        server.shutdown()
    return rsilab("report study --html page.html")


@contextmanager
def watched(browser: Browser, url: str) -> Iterator[Page]:
    """A phone-sized tab in which nothing may be logged, run or loaded, but for the pages that are asked for."""
    page, faults = browser.new_page(viewport={"width": PHONE, "height": 740}), list[str]()
    page.set_default_timeout(10_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda sent: None if sent.is_navigation_request() else faults.append(sent.url))
    page.on("request", lambda sent: None if sent.url.startswith(url) else faults.append(sent.url))
    page.goto(url)
    yield page
    page.close()
    assert not faults, faults


@contextmanager
def viewed(browser: Browser, path: str) -> Iterator[Page]:
    with subprocess.Popen([BINARY, "view", path], stderr=subprocess.PIPE, text=True) as viewer:
        try:
            [url] = re.findall(r"http://\S+", next(iter(viewer.stderr or [])))
            with watched(browser, url) as page:
                yield page
        finally:
            viewer.kill()


def check_text(page: Page) -> None:
    expect(page.locator("main")).to_contain_text(MARKUP)
    expect(page.locator("img, script")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE, f"{page.url} scrolls sideways"


def follow_verdict(page: Page, report: Any) -> None:
    """Leaves the page at the attempt in which the improver was revised."""
    check_text(page)
    for name, claim in report["claims"].items():
        expect(page.locator(f"#{name} .verdict")).to_have_class(f"verdict {claim['status']}")
        expect(page.locator(f"#{name}")).to_contain_text(claim["reasons"][0])
    page.locator("#recursive_use summary").click()
    page.locator("#recursive_use").get_by_role("link", name="revised").first.click()
    attempt = page.locator(".attempt:has(:target)")
    expect(attempt.locator(":target")).to_be_in_viewport()
    expect(attempt.locator("h3")).to_contain_text("attempt 2")
    expect(attempt.locator(".added", has_text="ctx.attempt % 2").first).to_contain_text("ran")


def check_page(browser: Browser, report: Any) -> None:
    with watched(browser, Path("page.html").absolute().as_uri()) as page:
        follow_verdict(page, report)
        folded = page.locator(".generation", has_text="recursive/1").locator(".added").first
        expect(folded).to_be_hidden()
        page.locator("figure#lineages svg a").last.click()
        expect(folded).to_be_visible()
        for name in ["contrasts", "spending", "lineages"]:
            with page.expect_download() as saved:
                page.locator(f"figure#{name}").get_by_role("link", name="Save as SVG").click()
            assert "recursive" in "".join(xml.parse(saved.value.path()).getroot().itertext()), name


def check_viewer(browser: Browser, report: Any) -> None:
    with viewed(browser, "study") as page:
        follow_verdict(page, report)
        page.locator(".attempt:has(:target) h3 a").click()
        expect(page.locator("h1")).to_contain_text("attempt 2")
        expect(page.locator(".added", has_text="ctx.attempt % 2").first).to_be_visible()
        expect(page.locator(".card pre")).to_have_text([f"asked {MARKUP}", REPLY.replace("\x1b", r"\u{1b}")])
        check_text(page)
        page.locator("nav").get_by_role("link", name="recursive/").click()
        expect(page.get_by_role("link", name="attempt 4")).to_be_visible()
        check_text(page)


def check_node(browser: Browser) -> None:
    rsilab("methods key")
    [task] = rsilab("methods tasks --count 1")["tasks"]
    words = "--program descent --expect 300 --question how-far-down --summary plain-descent"
    first = rsilab(f"methods propose --task {task['id']} {words} --hypothesis", MARKUP)["id"]
    rsilab(f"methods critique --proposal {first} --recommend revise --test raise-the-budget --concern stops-early")
    rsilab(f"methods revise --parent {first} --budget 1024 --hypothesis budget-was-the-limit")
    with viewed(browser, "methods-node") as page:
        expect(page.locator("td").nth(3)).to_have_text("2")
        page.locator("td a").click()
        expect(page.locator(".card").first).to_contain_text("stops-early")
        expect(page.locator(".tree .card")).to_contain_text("budget-was-the-limit")
        check_text(page)


def check_tables() -> None:
    for table in ["contrasts", "attempts", "scores"]:
        for form in ["csv", "parquet"]:
            rows = rsilab(f"export study --format {form} --table {table} --out exported.{form}")["rows"]
        text, typed = pandas.read_csv("exported.csv"), pandas.read_parquet("exported.parquet")
        assert len(text) == len(typed) == rows > 0 and list(text) == list(typed), table
        numbers = list(typed.select_dtypes("number"))
        pandas.testing.assert_frame_equal(text[numbers], typed[numbers], check_dtype=False)
    assert typed["family"].str.startswith(FORMULA).all() and text["family"].equals("'" + typed["family"])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        os.chdir(folder)
        os.environ["RSILAB_HOME"] = f"{folder}/home"
        report = hostile_study()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        check_page(browser, report)
        check_viewer(browser, report)
        check_node(browser)
        check_tables()
    print("The page, the viewer and the tables hold.")


if __name__ == "__main__":
    main()
