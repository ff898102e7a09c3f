import subprocess
import sys
import threading
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from shared.engine.lifecycle import begin_run
from shared.triggers.local_run import begin_local_run, run_to_end
from shared.web.local_server import LocalServer
from tests.support.browser import chromium
from tests.support.endpoint import Endpoint

expect.set_options(timeout=30_000)
BAD = "id,name\n1,x\n2,x,y\n3,z\n"


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def server(embedded):
    with LocalServer(embedded.workspace) as serving:
        threading.Thread(target=serving.serve_forever, args=[0.01], daemon=True).start()
        yield serving
        serving.shutdown()


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        opened = context.new_page()
        opened.asked = []
        opened.on("request", lambda request: opened.asked.append(request.url))
        yield opened


def test_it_shows_health_the_chart_and_a_runs_files(embedded, server, page):
    embedded.write("a.csv", "id\n1\n2\n")
    embedded.load()
    page.goto(server.link)
    expect(page.get_by_role("row", name="orders").first).to_contain_text("ok")
    expect(page.get_by_role("img", name="2 rows and 0 failed runs in 30 days")).to_be_visible()
    page.locator("[id^=last-]").click()
    expect(page.get_by_role("row", name="a.csv")).to_contain_text("loaded")


def test_it_asks_only_its_own_server_and_no_address_holds_the_key(server, page):
    page.goto(server.link)
    page.get_by_role("link", name="orders").click()
    expect(page.get_by_role("heading", name="orders")).to_be_visible()
    assert all(url.startswith(server.origin) for url in page.asked)
    assert server.key not in " ".join([*page.asked, page.url, page.content()])


def test_it_works_by_keyboard_alone(embedded, server, page):
    embedded.write("a.csv", "id\n1\n")
    page.goto(server.origin)
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("status")).to_have_text("That key was refused.")
    page.keyboard.type(f"{server.key}\n")
    expect(page.get_by_role("heading", name="Status")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Run orders")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("orders is under way.")
    assert embedded.workspace.runs.last("orders") is not None


def test_a_files_name_stays_text_and_retry_starts_a_run(embedded, server, page):
    name = "<img src=x onerror=alert(1)>.csv"
    embedded.write(name, BAD)
    embedded.run()
    page.goto(server.link)
    expect(page.get_by_role("row", name=name)).to_contain_text("line 3")
    assert page.locator("img").count() == 0
    page.get_by_role("button", name="Retry orders").click()
    expect(page.get_by_role("status")).to_contain_text("being tried again")
    assert len(embedded.workspace.runs.recent()) == 2


def test_cancel_asks_first(embedded, server, page):
    run = begin_run(embedded.workspace, "orders", "http")
    page.goto(server.link)
    page.get_by_role("button", name="Cancel orders").click()
    assert not embedded.workspace.runs.get(run.id).cancel_requested
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cancel orders").click()
    expect(page.get_by_text("Stopping")).to_be_visible()


def test_a_sequence_shows_its_progress_and_steps(embedded, server, page):
    steps = {
        name: {"sql": {"connection": "warehouse", "run": sql}}
        for name, sql in (("a", "SELECT 1"), ("b", "nonsense"))
    }
    embedded.write_config(pipelines=steps, sequences={"nightly": {"pipelines": ["a", "b"]}})
    server.workspace = embedded.workspace
    list(run_to_end(embedded.workspace, begin_local_run(embedded.workspace, "nightly")))
    page.goto(server.link)
    expect(page.get_by_role("row", name="nightly").first).to_contain_text("1 of 2")
    page.get_by_role("link", name="nightly").click()
    expect(page.get_by_role("row", name="raised")).to_contain_text("failed")
    page.locator("[id^=last-]").click()
    expect(page.get_by_role("heading", name="Steps")).to_be_visible()


def test_older_runs_are_a_link_away(embedded, server, page):
    first = embedded.run()
    for _ in range(20):
        embedded.run()
    page.goto(server.link)
    page.get_by_role("link", name="orders").click()
    page.get_by_role("link", name="Older runs").click()
    expect(page.locator(f"#run-{first.id}")).to_be_visible()


def test_another_site_cannot_press_a_button(embedded, server, page):
    page.goto(server.link)
    expect(page.get_by_role("heading", name="Status")).to_be_visible()
    with Endpoint() as other:
        page.goto(other.url)
        with page.expect_response(f"{server.origin}/**") as sent:
            post = (
                "url => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include'}).catch(() => {})"
            )
            page.evaluate(post, f"{server.origin}/api/v1/pipelines/orders/runs")
    assert (sent.value.status, embedded.workspace.runs.recent()) == (401, [])


def test_the_command_serves_on_loopback(embedded):
    command = [sys.executable, "-u", "-m", "shared", "ui", "--config", embedded.config_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline().split()[1]
            assert link.startswith("http://127.0.0.1:")
            with urlopen(link) as reply:
                assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
        finally:
            process.kill()
