from dataclasses import replace
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from routing_graph import create_routing_graph, stored
from routing_graph.checkpointers import SQLSaver
from routing_graph.metrics import Spend
from routing_graph.review import app, charts
from routing_graph.review.diffs import diff_of
from routing_graph.review.export import thread_html
from routing_graph.review.rendering import usd
from routing_graph.review.thread import read_thread
from routing_graph.templates import create_coding_agent
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.checkpointer.databases import BACKENDS, empty_database
from tests.review.site import Page, Site


def work_with_a_failure(site):
    steps = [call("read", path="b"), call("read", path="gone"), submit(), call("write", path="a"), submit("Fixed a.")]
    site.start("t", [assign("Mend a.", checks=["tests"]), close()], steps, checks=[site.world.check])


def test_the_thread_page_tells_what_the_coordinator_saw_from_what_it_did_not(site):
    work_with_a_failure(site)
    text = site.thread().text
    before, _, rest = text.partition("The coordinator saw")
    seen, _, unseen = rest.partition("It did not see")
    assert "wrote a" in seen and "bravo" not in seen and "bravo" in unseen
    assert "KeyError" in before.partition("Calls that went wrong")[2]
    assignment = site.work().units[0].assignments[0]
    for shown in ("Mend a.", "Fixed a.", "tests failed", "tests passed", assignment.trust, assignment.record.reason):
        assert shown in text
    assert f"Spend {usd(site.work().usd)}" in text


def test_without_projection_the_coordinator_saw_everything(site):
    site.start("t", [assign(), close()], [call("read", path="a"), call("read", path="b"), submit()], projection=False)
    assert "It did not see 0 results" in site.thread().text


def test_on_the_fast_route_the_coordinator_saw_nothing(site):
    site.start("t", [], [call("read", path="a"), submit()], route="fast")
    assert "The coordinator saw 0 results The report went straight to the user, citing e1." in site.thread().text


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_page_works_on_each_database(backend, tmp_path):
    with empty_database(backend, tmp_path) as url, SQLSaver(url) as saver, Site(saver) as site:
        site.pause()
        assert "1 thread waiting approval Fix it." in site.page().text
        site.send("answer", {"0.type": "approve"})
        assert "Fix it. idle" in site.page("threads").text and "All done." in site.thread().text
        assert f"Spend {usd(site.work().usd)}" in site.page("cost").text
        assert [site.client.get(f"thread?id={id}").status_code for id in ("T", "t%20", "%00")] == [404] * 3


def test_the_timeline_has_each_step_in_its_lane(site):
    work_with_a_failure(site)
    lanes = read_thread(site.saver, "t").timeline.lanes
    in_order = sorted((mark.x, lane, mark.adverse) for lane, marks in lanes.items() for mark in marks)
    assert " ".join(lane + "!" * adverse for _, lane, adverse in in_order) == (
        "person coordinator executor executor! executor checks! executor executor checks coordinator"
    )


def test_a_long_thread_is_cut_on_the_page_and_whole_on_request_and_in_the_file(site):
    site.world.files |= {str(n): f"<{n}>" for n in range(40)} | {"39": "x" * 5_000 + "<39>"}
    site.start("t", [assign(), close()], [[call("read", path=str(n)) for n in range(40)], submit()])
    brief = site.thread().text
    assert "15 more calls" in brief and "<10>" not in brief and "<39>" not in brief
    for page in (site.thread(whole=1), Page(thread_html(site.saver, "t"))):
        assert all(f"<{n}>" in page.text for n in range(40))


def test_a_call_that_awaits_approval_is_never_cut(site):
    site.pause("t", call("run", command=f"{'x' * 50_000}; the end"))
    assert site.page().text.count("; the end") == 2  # as shown, and in its field


def test_the_file_stands_alone(site):
    site.pause()
    page = Page(thread_html(site.saver, "t"))
    assert "The executor asks to call run" in page.text
    assert not {tag for tag, _ in page.tags} & {"script", "form", "button", "a", "textarea"}
    assert [each["href"] for _, each in page.tags if each.keys() & {"href", "src"}] == ["data:,"]
    with pytest.raises(LookupError, match="no thread 'other'"):
        thread_html(site.saver, "other")


def test_the_journal_is_read_as_the_graph_reads_it_after_pruning_too(site):
    work_with_a_failure(site)
    expected = site.values()["journal"]
    for _ in range(2):
        assert stored.journal(site.saver, "t", stored.position(site.saver, "t").checkpoint_id) == expected
        assert stored.title(site.saver, "t") == "Fix it."
        site.saver.prune(["t"])
    site.send("steer", {"mark": "u1"})
    assert read_thread(site.saver, "t").work.units[0].completion == "human-approved"


def test_lists_are_paged_newest_first(site, monkeypatch):
    monkeypatch.setattr(app, "PAGE", 2)
    for n in range(3):
        site.pause(f"t{n}", said=f"Task {n}.")
    site.start("done", ["Hello."], said="Finished task.")
    for first, second in [
        (site.page().text, site.page(page=1).text),
        (site.page("threads", status="interrupted").text, site.page("threads", status="interrupted", page=1).text),
    ]:
        assert first.index("Task 2.") < first.index("Task 1.") and "Task 0." not in first and "Older" in first
        assert "Task 0." in second and "Older" not in second and "Finished" not in first + second
    assert "3 threads waiting" in site.page().text


@pytest.mark.parametrize("thread", ["a/b?c#d&id=e", "..", " 한글 %20+", ""])
def test_any_thread_id_can_be_reached_by_its_link(site, thread):
    site.pause(thread)
    page = site.page()
    [form] = [each for tag, each in page.tags if tag == "form"]
    assert "Unit u1" in site.client.get(form["data-then"]).text


def test_bad_addresses_are_explained(site):
    for address, status, message in [
        ("thread?id=gone", 404, "no thread"),
        ("thread?id=%00%ff", 404, "no thread"),
        ("?page=-1", 400, "whole number"),
        (f"?page={'9' * 30}", 400, "whole number"),
        ("threads?status=x", 400, "one of"),
        ("cost?days=x", 400, "one of"),
    ]:
        response = site.client.get(address)
        assert (response.status_code, message in response.text) == (status, True), address


def test_a_thread_of_another_graph_can_be_seen_and_answered(site):
    builder = StateGraph(MessagesState).add_node("ask", lambda _: {"messages": [interrupt("Your name?")]})
    site.graphs["t"] = builder.add_edge(START, "ask").compile(site.saver)
    site.graphs["t"].invoke({"messages": []}, stored.config_of("t"))
    assert "Your name?" in site.page().text and "no routing journal" in site.thread().text
    site.send("answer", {"value": "Ada"})
    assert site.answer() == "Ada"


def test_the_cost_page_agrees_with_the_lineage_and_lists_a_substitution(site):
    assert "No model was called" in site.page("cost").text
    work_with_a_failure(site)
    work, text = site.work(), site.page("cost").text
    assert f"Spend {usd(work.usd)} Estimate without routing {usd(work.estimated_unrouted_usd)}" in text
    assert all(f"{profile} {usd(spend.usd)}" in text for profile, spend in work.by_profile.items())
    site.start("swapped", [AIMessage("Hello.", response_metadata={"model_name": "other"})])
    for page in (site.page("cost"), site.thread("swapped")):
        assert "Another model answered." in page.text


def test_an_unknown_price_is_not_shown_as_zero(site):
    work_with_a_failure(site)
    graph = create_routing_graph(ScriptedModel("Hello."), executor=ScriptedModel(), checkpointer=site.saver)
    graph.invoke({"messages": [("user", "Hello.")]}, stored.config_of("unpriced"))
    assert f"Spend unknown at least {usd(site.work().usd)}" in site.page("cost").text
    assert "Spend unknown" in site.thread("unpriced").text


@pytest.mark.parametrize("days", [1, 30, 1_000])
def test_the_chart_holds_all_spend_in_its_frame(days):
    spend = {
        (date(2026, 1, 1) + timedelta(day), profile): replace(Spend.of([]), known_usd=day + 1)
        for day in range(days)
        for profile in ("coordinator", "executor")
    }
    blocks = charts.by_day(spend).blocks
    assert sum(block.usd for block in blocks) == days * (days + 1)
    assert len(blocks) <= 2 * charts.MOST_BARS
    assert all(0 <= block.x < block.x + block.width <= 100 for block in blocks)
    assert min(block.y for block in blocks) == pytest.approx(0)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("ab\n"), st.text("ab\n"), st.sampled_from([1, 400]))
def test_a_diff_holds_both_texts(old, new, times):
    old, new = old * times, new * times
    lines = diff_of({"old_text": old, "new_text": new}).lines
    assert "\n".join(line for kind, line in lines if kind != "ins") == old
    assert "\n".join(line for kind, line in lines if kind != "del") == new


def test_a_write_that_awaits_approval_is_compared_with_the_file_that_it_replaces(saver, tmp_path):
    (root := tmp_path / "project").mkdir()
    (root / "a.txt").write_bytes(b"kept\r\nold\r\n")
    (tmp_path / "outside.txt").write_text("private")
    writes = [call("write_file", path=path, content="kept\nnew\n") for path in ("a.txt", "../outside.txt", "b.txt")]
    graph = create_coding_agent(
        ScriptedModel(assign()),
        root,
        executor=ScriptedModel(writes),
        interrupt_on={"write_file": True},
        checkpointer=saver,
    )
    graph.invoke({"messages": [("user", "Go")]}, stored.config_of("t"))
    with Site(saver, graph) as site:
        for page in (site.page(), site.thread()):
            assert "<span>kept</span><del>old</del><ins>new</ins>" in page.html
            assert "b.txt (the whole file" in page.text and "private" not in page.text
