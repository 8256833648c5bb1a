import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import thinkingbox_data as tb
from support.outcomes import KIMI_PASSES, grid_of, run_of, run_of_grid, stopped_early, trial

HOSTILE = '</script><script>window.hacked = 1</script><img src="x" onerror="window.hacked = 1"><!-- {{ 7 * 7 }}'
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
NO_HOSTS = "--host-resolver-rules=MAP * ~NOTFOUND"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*QUIET, NO_HOSTS])
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report, and fails the test on any error in the page or any request for more."""
    context = browser.new_context(offline=True)
    page, problems = context.new_page(), []
    expect.set_options(timeout=30_000)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    address = (tmp_path / "report.html").as_uri()
    page.on("request", lambda request: request.url.startswith((address, "data:")) or problems.append(request.url))

    def visit(runs):
        page.goto(tb.write_report(runs, tmp_path / "report.html").as_uri())
        return page

    yield visit
    context.close()
    assert problems == []


def hostile_run():
    calls = [
        {"tool": "get_ticket", "arguments": {"id": 12345678901234567890}, "answer": HOSTILE, "failed": True},
        {"tool": "update_ticket", "arguments": {"item": {"status": HOSTILE}, HOSTILE: 1}, "answer": "{}"},
    ]
    messages = [
        {"role": "user", "content": "Where is my parcel?"},
        {"role": "tool", "content": HOSTILE, "call": 0},
        {"role": "tool", "content": "{}", "call": 1},
        {"role": "assistant", "content": HOSTILE, "reasoning": HOSTILE},
        {"role": "user", "content": "Check your changes.", "from_harness": True},
    ]
    place = {"table": "tickets", "key": {"id": "7"}, "field": "status"}
    diff = [place | {"kind": "wrong_value", "actual": HOSTILE, "expected": "hold", "call": 1}]
    failure = {"signature": "tool_usage", "evidence": HOSTILE, "calls": calls, "messages": messages}
    records = [
        trial(HOSTILE, 0, True, domain=HOSTILE),
        trial(HOSTILE, 1, domain=HOSTILE, diff=diff, **failure),
        trial("steady", 0, True),
        trial("steady", 1, True),
    ]
    return run_of(records, "<script>", trials=2, departures=[HOSTILE], models={"agent": {"model": HOSTILE}})


def test_clicking_through_to_the_call_that_wrote_the_wrong_field(visit):
    page = visit([hostile_run(), run_of([trial("steady", 0), trial("steady", 1, status="error")], "second")])
    expect(page.locator("#grid .task")).to_have_count(2)
    page.locator("#field-ranking button", has_text="tickets.status").click()
    expect(page.locator("#grid .task")).to_have_count(1)
    page.locator("#grid .cell:not(.dim)").click()

    expect(page.locator(".step > small")).to_have_text(["user", "call 1", "call 2", "agent", "harness"])
    expect(page.locator(".assistant .said")).to_contain_text(HOSTILE)
    expect(page.locator("#call-0")).to_contain_text("12345678901234567890")
    expect(page.locator(".wrong")).to_have_count(1)
    expect(page.locator("#call-1 .wrong .wanted")).to_have_text('"hold"')
    expect(page.locator("#call-1 dt:has(+ .got)")).to_have_text(["item.status", "actual"])
    expect(page.locator(".ending.current")).to_contain_text("written by call 2")
    assert page.evaluate("window.hacked") is None
    assert page.locator("script:not([type]), img:not(figure img)").count() == 0

    page.keyboard.press("ArrowLeft")
    expect(page.locator(".verdict h3")).to_have_text("Passed")
    page.reload()  # the address names the open trial
    expect(page.locator("#trial-title")).to_have_text(f"{HOSTILE}, trial 0")
    page.keyboard.press("Escape")
    expect(page.locator("#trial")).to_be_hidden()

    page.locator("#run").select_option(label="second")
    expect(page.locator("#grid [data-kind=errored]")).to_have_count(1)
    expect(page.locator("#scores .notice:visible")).to_contain_text("incomplete")


@pytest.mark.parametrize("stored", [37.0, "37.00"])
def test_a_wrong_amount_is_marked_however_its_table_spells_it(visit, stored):
    calls = [{"tool": "refund", "arguments": {"amount": 37, "days": 37}, "answer": "{}"}]
    place = {"table": "refunds", "key": {"id": "1"}, "field": "amount"}
    diff = [place | {"kind": "wrong_value", "actual": stored, "expected": 27, "call": 0}]
    page = visit(run_of([trial(calls=calls, diff=diff)]))
    page.locator("#grid .cell").click()
    expect(page.locator("#call-0 dt:has(+ .got)")).to_have_text(["amount", "actual"])


def test_a_full_campaign_beside_the_published_results(visit):
    grid = grid_of(KIMI_PASSES)
    early = run_of_grid(stopped_early(grid, 3), "early", cost_usd=0.01, trials=20, stop_early=3)
    page = visit([run_of_grid(grid, "full", cost_usd=0.01), early])
    expect(page.locator("#grid button.cell")).to_have_count(10140)
    expect(page.locator("#board .published")).to_have_count(5)
    expect(page.locator("#leaderboard")).to_contain_text("huggingface.co/blog/microsoft/thinkingbox")
    expect(page.locator("#board tr", has_text="stopped early")).to_contain_text("93.89%")
    page.locator("#board th button", has_text="in all").click()
    expect(page.locator("#board tbody tr").first).to_contain_text("$3,206.00")

    page.locator("[data-standing='Always pass']").click()
    expect(page.locator("#grid .task")).to_have_count(68)
    page.locator("#search").fill("TASK506")
    page.locator("#grid .cell").last.click()
    expect(page.locator("#trial-title")).to_have_text("task506, trial 19")


def test_a_run_without_trials(visit):
    page = visit(run_of([], trials=3, task_refs=["a"]))
    expect(page.locator("#grid span.cell")).to_have_count(3)
    expect(page.locator("#scores")).to_contain_text("no trial has finished")
    expect(page.locator("#board .published")).to_have_count(0)
