import contextlib

from tests.support.needs import program

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def opened_browser():
    from playwright.sync_api import sync_playwright

    # The headless shell has no window to draw, and loads a page in half the time.
    executable = program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET)
        yield browser
        browser.close()


@contextlib.contextmanager
def page_in(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(60_000)
    page.errors, page.urls = [], []
    page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("request", lambda request: page.urls.append(request.url))
    yield page
    page.close()
    assert not page.errors, page.errors
    assert all(url.startswith(("file:", "data:", "http://127.0.0.1:")) for url in page.urls)


@contextlib.contextmanager
def opened_page():
    with opened_browser() as browser, page_in(browser) as page:
        yield page


def serious_faults(page):
    """What axe-core finds that keeps someone from using the page."""
    from axe_playwright_python.base import AXE_SCRIPT

    if not page.evaluate("'axe' in window"):
        page.evaluate(f"{AXE_SCRIPT}\n;0")
    faults = page.evaluate("axe.run({resultTypes: ['violations']}).then((all) => all.violations)")
    return [
        (fault["id"], fault["nodes"][0]["html"][:200], fault["nodes"][0]["failureSummary"])
        for fault in faults
        if fault["impact"] in ("serious", "critical")
    ]
