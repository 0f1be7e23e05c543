"""The dashboard in Chromium."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect
from processes import Dialogue, session

MARKUP = "<img src=x onerror=alert(1)><script>alert(1)"


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog))
        page.on("console", lambda message: problems.extend(re.findall(".*Content Security.*", message.text)))
        yield page
        assert problems == []


def test_a_lock_appears_with_its_waiter_and_goes_on_release(stage, page):
    stage.start()
    page.goto(stage.url + "#locks")
    expect(page.locator("#view")).to_have_text("No lock is held.")
    holder = stage.hold("lock", "/jobs/billing")
    token = holder.hear()
    waiter = stage.hold("lock", "/jobs/billing")
    row = page.locator("tr", has_text="/jobs/billing")
    expect(row.locator(".holder")).to_contain_text(f"token {token}")
    expect(row.locator(".waiter")).to_have_count(1)
    holder.say("")
    expect(row.locator(".holder")).to_contain_text(f"token {waiter.hear()}")
    expect(row.locator(".waiter")).to_have_count(0)
    waiter.say("")
    expect(page.locator("#view")).to_have_text("No lock is held.")


def test_shared_locks_show_every_holder(stage, page):
    stage.start()
    for kind in [["/files", "--shared"], ["/slots", "--permits=2"]] * 2:
        stage.hold("lock", *kind).hear()
    stage.hold("lock", "/files", "--exclusive", "--label=writer")
    page.goto(stage.url + "#locks")
    files, slots = page.locator("tr", has_text="read-write"), page.locator("tr", has_text="semaphore of 2")
    expect(files.locator(".holder")).to_contain_text(["reads", "reads"])
    expect(files.locator(".waiter")).to_contain_text("writer")
    expect(slots.locator(".holder")).to_have_count(2)
    page.get_by_role("searchbox").fill("slots")
    expect(page.locator("tbody a")).to_have_text(["/slots"])


def test_a_leader_shows_with_the_next_in_line_and_is_no_lock(stage, page):
    stage.start()
    stage.hold("elect", "/schedulers", "--id", MARKUP).hear()
    stage.hold("elect", "/schedulers", "--id", "second")
    page.goto(stage.url + "#leaders")
    expect(page.locator(".holder")).to_contain_text(MARKUP)
    expect(page.locator(".waiter")).to_contain_text("second")
    page.get_by_role("link", name="Locks").click()
    expect(page.locator("#view")).to_have_text("No lock is held.")


def test_members_show_their_roles_and_the_loss_of_a_quorum(stage, page):
    stage.start(3)
    page.goto(stage.url)
    expect(page.locator("td .follower")).to_have_count(2)
    expect(page.locator("td .leader")).to_have_count(1)
    stage.cluster.kill(2)
    expect(page.locator("tbody tr").nth(2)).to_contain_text("unreachable")
    expect(page.locator(".figure").first).to_have_text("2 of 3")
    stage.cluster.kill(1)
    expect(page.get_by_role("alert")).to_contain_text("no quorum")
    stage.cluster.kill(0)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    stage.cluster.start(0)
    stage.cluster.start(1)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_requests_are_drawn_and_nothing_comes_from_elsewhere(stage, page):
    stage.start()
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(stage.url)
    expect(page.locator(".chart")).to_have_count(2)
    expect(page.locator("path.second")).to_have_count(0)
    stage.run("create", "/a")
    expect(page.locator("path.second")).to_have_count(1)
    assert urls and all(url.startswith(stage.url) for url in urls)


def test_names_and_values_stay_text(stage, page):
    stage.start()
    name = MARKUP + "#?&%41+"
    stage.run("create", "/" + name, MARKUP + "</script>")
    stage.run("config", "publish", name, "old")
    stage.run("config", "publish", name, MARKUP)
    stage.run("service", "register", name, "127.0.0.1:1", "--persistent", "--meta", f"key={MARKUP}")
    stage.hold("lock", f"/{name}/lock").hear()
    page.goto(stage.url + "#tree")
    page.get_by_role("link", name=name).click()
    expect(page.locator("pre")).to_have_text(MARKUP + "</script>")
    expect(page.locator("h1")).to_contain_text(name)
    for view in ["Configs", "Services", "Sessions", "Locks"]:
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.locator("h1")).to_have_text(view)
        expect(page.locator("#view")).to_contain_text(name)
        expect(page.locator("main img, main script")).to_have_count(0)


def test_what_an_acl_protects_shows_only_after_a_login(stage, browser):
    stage.start()
    owner = ["--auth", "ann:password"]
    private = [*owner, "--acl", "creator-only"]
    stage.run("create", "/private", "secret value", *private)
    stage.run("config", "publish", "secret-name", "secret value", *private)
    stage.run("service", "register", "secret-service", "127.0.0.1:1", "--persistent", *private)
    assert stage.hold("lock", "/private/secret-lock", *owner).hear()
    assert stage.hold("elect", "/private/secret-election", "--id=ann", *owner).hear()
    hidden = {
        "tree?name=/private": "READ",
        "configs": "Nothing is published.",
        "configs?name=secret-name": "READ",
        "services": "No service is registered.",
        "sessions": "40 s",
        "locks": "No lock is held.",
        "leaders": "Nobody stands",
    }
    with browser.new_context(http_credentials={"username": "ann", "password": "password"}) as context:
        page = context.new_page()
        for view, instead in hidden.items():
            page.goto(f"{stage.url}#{view}")
            expect(page.locator("#view")).to_contain_text(instead)
            assert "secret" not in context.request.get(f"{stage.url}api/{view}").text().replace("/config/secret", "")
        page.get_by_role("link", name="Log in").click()
        expect(page.locator("#standing")).to_contain_text("ann")
        for view in hidden:
            page.goto(f"{stage.url}#{view}")
            page.reload()
            expect(page.locator("#view")).to_contain_text("secret")


def test_a_config_shows_its_history_and_differences(stage, page):
    stage.start()
    for value in ["a=1\nb=1\n", "a=1\nb=2\n", "a=3\nb=2\n"]:
        stage.run("config", "publish", "app/db", value)
    page.goto(stage.url + "#configs")
    expect(page.locator("del, ins")).to_have_text(["- a=1", "+ a=3"])
    page.get_by_role("link", name="2", exact=True).click()
    expect(page.locator("del, ins")).to_have_text(["- b=1", "+ b=2"])
    expect(page.locator("pre")).to_have_text("a=1 b=2")


def test_a_config_shows_its_authors_schema_and_subscribers(stage, page):
    stage.start()
    stage.run("config", "schema", "app", "--format", "yaml")
    stage.run("config", "publish", "app", "port: 1", "--message", MARKUP, "--auth", "ann:password")
    stage.enter_context(Dialogue(*stage.command, "config", "watch", "app", "--id", "web-1"))
    page.goto(stage.url + "#configs")
    expect(page.get_by_role("row").filter(has_text="ann")).to_contain_text(MARKUP)
    expect(page.get_by_role("row").filter(has_text="web-1")).to_contain_text("applied")
    expect(page.locator("#view")).to_contain_text("yaml")
    expect(page.locator("main img, main script")).to_have_count(0)


def test_an_instance_shows_its_load(stage, page):
    stage.start()
    stage.run("service", "register", "api", "127.0.0.1:1", "--persistent")
    page.goto(stage.url + "#services")
    expect(page.locator(".load")).to_have_text("0")
    stage.hold("service", "pick", "api").hear()
    expect(page.locator(".load")).to_have_text("1")


def test_a_hundred_thousand_children_come_a_page_at_a_time(stage, page):
    stage.start()
    client = stage.enter_context(session(stage.address))
    client.create("/wide", b"\xff\x00")
    for thousand in range(100):
        batch = client.transaction()
        for number in range(thousand * 1000, thousand * 1000 + 1000):
            batch.create(f"/wide/n{number:06}")
        batch.commit()
    page.goto(stage.url + "#tree?name=/wide")
    names = page.locator("tbody a")
    expect(page.locator("h2").first).to_contain_text("100,000")
    expect(names).to_have_count(100)
    expect(page.locator("pre")).to_have_text("ff00")
    page.get_by_role("link", name="Next page").click()
    expect(names.first).to_have_text("n000100")
    page.get_by_role("searchbox").fill("n099998")
    expect(names).to_have_text(["n099998", "n099999"])


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_another_site_cannot_read_or_frame_it(stage, browser):
    stage.start()
    site = stage.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), OtherSite))
    threading.Thread(target=site.serve_forever).start()
    stage.callback(site.shutdown)
    page = stage.enter_context(browser.new_context()).new_page()
    page.goto(f"http://site.test:{site.server_port}/")
    attempt = "([url, mode]) => fetch(url, { mode }).then(() => 'fetched', () => 'blocked')"
    assert page.evaluate(attempt, [stage.url + "healthz", "no-cors"]) == "fetched"
    for mode in ["cors", "no-cors"]:
        assert page.evaluate(attempt, [stage.url + "api/tree", mode]) == "blocked"
    page.set_content(f'<iframe src="{stage.url}"></iframe>')
    expect(page.frame_locator("iframe").locator("#view")).to_have_count(0)

    rebound = page.goto(f"http://site.test:{stage.cluster.ports[0]}/api/tree")
    assert rebound.status == 421 and "zookeeper" not in rebound.text()
