import threading

import pytest
from playwright.sync_api import expect

from routing_graph import Limits
from routing_graph.review.export import thread_html
from routing_graph.testing import assign, call, close, submit

expect.set_options(timeout=15_000)


def tab_to(page, name):
    """Presses Tab until the focus is on the control or field with this text, label or value."""
    focused = "[document.activeElement].flatMap((e) => [e.innerText, e.labels?.[0]?.innerText.trim(), e.value])"
    for _ in range(40):
        page.keyboard.press("Tab")
        if name in page.evaluate(focused):
            return
    pytest.fail(f"The keyboard does not reach {name}.")


def press(page, name):
    tab_to(page, name)
    page.keyboard.press("Enter")


def test_an_approved_run_is_followed_to_its_end_and_a_late_tab_is_refused(site, tabs):
    may_end = threading.Event()

    def deploy() -> str:
        """Deploy."""
        site.world.ran.append("deploy")
        return str(may_end.wait(30))

    site.pause("t", call("deploy"), tools=[deploy])
    first, second = tabs(), tabs("thread?id=t")
    first.get_by_role("button", name="Approve", exact=True).click()
    expect(first.locator("#status")).to_have_text("running")
    first.locator("#record-a1 summary").click()
    may_end.set()
    expect(first.locator("#status")).to_have_text("idle")
    expect(first.locator("#conversation")).to_contain_text("All done.")
    expect(first.locator("#record-a1")).to_have_attribute("open", "")
    expect(first.locator("#record-a1 summary")).to_be_focused()

    journal = site.values()["journal"]
    expect(second.get_by_role("status")).to_contain_text("out of date")
    second.get_by_role("button", name="Approve", exact=True).click()
    expect(second.locator(".asked").get_by_role("alert")).to_contain_text("already answered")
    assert (site.world.ran, site.values()["journal"]) == (["deploy"], journal)


def test_editing_marking_holding_and_releasing_by_keyboard(site, tabs):
    site.pause("t", call("write", path="a", text="\none\r\ntwo\n"))
    page = tabs()
    press(page, "Edit the arguments")
    tab_to(page, "a")
    page.keyboard.press("Control+A")
    page.keyboard.type("b")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("You changed path")
    press(page, "Approve as edited")
    expect(page.locator("#status")).to_have_text("idle")
    assert site.world.files == {"a": "alpha", "b": "\none\r\ntwo\n"}
    press(page, "Mark human-approved")
    expect(page.locator("#u1 .tag", has_text="human-approved")).to_be_visible()
    expect(page.locator("#status")).to_have_text("idle")
    press(page, "Hold the executor")
    expect(page.locator(".asked")).to_contain_text("You hold the executor")
    press(page, "Release")
    expect(page.locator("#status")).to_have_text("idle")
    press(page, "Cost")
    expect(page.get_by_role("heading", name="Spend by day")).to_be_visible()


def test_a_batch_and_a_budget_by_keyboard(site, tabs):
    site.pause("t", call("run", command="a"), call("run", command="b"))
    page = tabs()
    tab_to(page, "approve")
    page.keyboard.press("Space")
    page.keyboard.press("Enter")
    tab_to(page, "approve")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    press(page, "Send 2 decisions")
    expect(page.locator("#status")).to_have_text("idle")
    assert site.world.ran == ["run a"]

    site.start("b", [assign(), close()], [submit()], limits=Limits(usd=0.0001))
    page = tabs()
    tab_to(page, "More dollars")
    page.keyboard.type("2.5")
    press(page, "Extend")
    expect(page.locator("#status")).to_have_text("idle")
    assert [event["usd"] for event in site.values("b")["journal"] if event["type"] == "Granted"] == [2.5]


def test_an_empty_inbox_fills_by_itself(site, tabs):
    page = tabs()
    site.start("t", [call("ask_user", question="Which?", options=["red", "blue"]), "Thanks."])
    page.get_by_role("button", name="blue").click()
    expect(page.locator("#conversation")).to_contain_text("Replied to “Which?”: blue")


def test_every_page_fits_a_phone_and_the_file_keeps_its_style(site, tabs, tmp_path):
    long = "w" * 300
    steps = [call("run", command=long), call(long), submit(long)]
    site.start("t", [assign(long), close(long)], steps, said=long)
    site.pause(long[:200], call("write", path=long, content=long, **{long: long}), said=long)
    site.start("q", [call("ask_user", question=long, options=[long])])
    (file := tmp_path / "t.html").write_text(thread_html(site.saver, "t"), encoding="utf-8")
    for address in ("", "threads", "thread?id=t", "cost", file.as_uri()):
        page = tabs(address)
        page.set_viewport_size({"width": 360, "height": 700})
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        expect(page.locator("body")).to_have_css("margin-left", "0px")
