"""What a release stored must open, whole, in every later one. The fixtures are never rewritten."""

import shutil
from pathlib import Path

import sqlalchemy as sa
from langgraph.types import Command

from routing_graph import lineage
from routing_graph.checkpointers import SQLSaver
from routing_graph.testing import ScriptedModel, close, submit
from routing_graph.triage import Experience
from tests.graph.world import CONFIG, Thread, expect


def test_a_version_1_thread_opens_and_resumes(tmp_path):
    shutil.copy(Path(__file__).parent / "fixtures" / "v1.db", tmp_path)
    with SQLSaver(f"sqlite:///{tmp_path}/v1.db") as saver:
        coordinator = ScriptedModel(expect("ran deploy", close("Deployed.")), model="big")
        worker = ScriptedModel(expect("ran deploy", submit()), model="small")
        thread = Thread(coordinator, worker, interrupt_on={"run": True}, checkpointer=saver)
        state = thread.graph.get_state(CONFIG)
        assert [message.text for message in state.values["messages"]] == ["Fix a.", "Fixed. 고쳤습니다.", "Deploy it."]
        first, second = lineage(state.values).units
        assert (first.outcome, first.assignments[0].evidence[-1].text, second.outcome) == (
            "accepted",
            "wrote a",
            "open",
        )
        assert [record.outcome for record in Experience(saver.store).records()] == ["success"]

        thread.send(Command(resume={state.interrupts[0].id: {"decisions": [{"type": "approve"}]}}))
        assert (thread.done(), thread.world.ran) == ("Deployed.", ["run deploy"])
        with saver.engine.connect() as database:
            assert database.scalar(sa.text("select count(*) from rg_calls")) == thread.work.spend.calls == 10
