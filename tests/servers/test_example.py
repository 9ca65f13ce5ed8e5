"""examples/server.py through langgraph_sdk."""

import re

import pytest
from langgraph_sdk import get_sync_client

from routing_graph import lineage, queries
from routing_graph.checkpointers import SQLSaver
from tests.servers.processes import ROOT

APPROVE, REJECT = ({"decisions": [{"type": kind}]} for kind in ("approve", "reject"))


class Thread:
    def __init__(self, client, folder):
        self.client, self.id, self.payments = client, client.threads.create()["thread_id"], folder / "refunds.log"
        self.payments.touch()

    def say(self, text, **controls):
        self.client.runs.wait(self.id, "desk", input={"messages": [{"role": "user", "content": text}], **controls})
        return self

    def resume(self, answer):
        self.client.runs.wait(self.id, "desk", command={"resume": {self.state["interrupts"][0]["id"]: answer}})
        return self

    @property
    def state(self):
        return self.client.threads.get_state(self.id)

    @property
    def pause(self):
        (pending,) = self.state["interrupts"]
        return pending["value"]

    @property
    def said(self):
        return [message["content"] for message in self.state["values"]["messages"]]

    @property
    def refunds(self):
        return [line.split()[1] for line in self.payments.read_text().splitlines() if line.startswith(self.id)]


@pytest.fixture
def thread(desk):
    with get_sync_client(url=desk[0], api_key=None) as client:
        yield Thread(client, desk[1])


def test_an_approval(thread):
    (action,) = thread.say("Refund order 1001").pause["action_requests"]
    assert (action["name"], action["args"], thread.refunds) == ("refund", {"order": "1001"}, [])
    assert thread.resume("nonsense").pause["problem"]
    thread.resume(APPROVE)
    assert (thread.said, thread.refunds) == (["Refund order 1001", "Refunded order 1001."], ["1001"])
    assert lineage(thread.state["values"]).units[0].outcome == "accepted"


def test_the_client_in_the_manual(desk, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)
    exec(code.replace("http://127.0.0.1:2024", desk[0]), {})
    assert capsys.readouterr().out.endswith("accepted\n")


def test_a_rejection(thread):
    thread.say("Refund order 1001").resume(REJECT)
    assert (thread.said[-1], thread.refunds) == ("Nothing was paid back.", [])


def test_a_question(thread):
    assert thread.say("I want a refund").pause["kind"] == "question"
    thread.resume("1002").resume(APPROVE)
    assert (thread.said[-1], thread.refunds) == ("Refunded order 1002.", ["1002"])


def test_a_hold(thread):
    assert thread.say("Hello", hold="executor").pause["kind"] == "hold"
    assert thread.resume("Still there?").pause["kind"] == "hold"
    assert [text[:21] for text in thread.said] == [
        "Hello",
        "You hold the executor",
        "Still there?",
        "You hold the executor",
    ]
    thread.resume({"hold": "release", "message": "Refund order 1001"}).resume(APPROVE)
    assert (lineage(thread.state["values"]).held, thread.refunds) == (None, ["1001"])


def test_streaming(thread):
    thread.say("Refund order 1001")
    modes = ["messages-tuple", "custom", "values"]
    parts = list(thread.client.runs.stream(thread.id, "desk", command={"resume": APPROVE}, stream_mode=modes))
    data = {mode: [part.data for part in parts if part.event == mode] for mode in ("messages", "custom", "values")}
    calls = [
        (about["profile"], call["name"]) for chunk, about in data["messages"] for call in chunk.get("tool_calls", ())
    ]
    assert calls == [("executor", "return_work"), ("coordinator", "routing_unit")]
    assert "".join(chunk["content"] for chunk, _ in data["messages"]) == "Refunded order 1001."
    journal = thread.state["values"]["journal"]
    assert [each["routing_graph"] for each in data["custom"]] == journal[-len(data["custom"]) :]
    assert {key for values in data["values"] for key in values} == {"messages"}


def test_tokens_stream_one_by_one(thread):
    given = {"messages": [{"role": "user", "content": "Hello"}], "hold": "executor"}
    parts = thread.client.runs.stream(thread.id, "desk", input=given, stream_mode="messages-tuple")
    pieces = [part.data[0]["content"] for part in parts if part.event == "messages"]
    assert len(pieces) > 5
    assert "".join(pieces) == thread.said[-1]


def test_a_fork_leaves_the_other_branch_alone(thread):
    start = thread.say("Refund order 1001").resume(APPROVE).state
    first = thread.say("Refund order 9999").state
    given = {"messages": [{"role": "user", "content": "Refund order 1002"}]}
    thread.client.runs.wait(thread.id, "desk", input=given, checkpoint=start["checkpoint"])
    thread.resume(APPROVE)
    assert thread.said == ["Refund order 1001", "Refunded order 1001.", "Refund order 1002", "Refunded order 1002."]
    assert [unit.outcome for unit in lineage(thread.state["values"]).units] == ["accepted", "accepted"]
    assert thread.client.threads.get_state(thread.id, first["checkpoint"])["values"] == first["values"]
    assert thread.refunds == ["1001", "1002"]


def test_a_fork_answers_an_old_question_anew(thread):
    asked = thread.say("I want a refund").state
    first = thread.resume("1001").resume(REJECT).state
    fork = thread.client.threads.update_state(thread.id, None, checkpoint=asked["checkpoint"])
    thread.client.runs.wait(thread.id, "desk", checkpoint=fork["checkpoint"])
    thread.resume("1002").resume(APPROVE)
    assert (thread.said[-1], thread.refunds) == ("Refunded order 1002.", ["1002"])
    assert thread.client.threads.get_state(thread.id, first["checkpoint"])["values"] == first["values"]


@pytest.mark.parametrize("desk", ["deploy/langgraph-sql.json"], indirect=True)
def test_sqlsaver_holds_the_lineage(thread, desk):
    thread.say("Refund order 1001")
    with SQLSaver(f"sqlite:///{desk[1]}/desk.db") as saver:
        assert thread.id in [pending.thread_id for pending in saver.pending_interrupts()]
        thread.resume(APPROVE)
        assert queries.costs(saver.engine, thread=thread.id).spend.calls == 5
