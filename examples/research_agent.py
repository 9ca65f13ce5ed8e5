"""Answers a question from a folder of notes. Run it with no arguments for scripted models, or name two real ones:

python examples/research_agent.py anthropic:claude-opus-5-6 anthropic:claude-haiku-5-5
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from langgraph.checkpoint.memory import InMemorySaver

from routing_graph import lineage
from routing_graph.templates import create_research_agent
from routing_graph.testing import ScriptedModel, assign, call, close, submit

coordinator, helper = sys.argv[1:] or (
    ScriptedModel(assign("Find how long backups are kept.", read_only=True), close("35 days (storage.md:2).")),
    ScriptedModel(call("search", pattern="(?i)backups"), submit("storage.md says 35 days.")),
)
config = {"configurable": {"thread_id": "1"}}

with TemporaryDirectory() as folder:
    Path(folder, "storage.md").write_text("# Storage\nBackups are kept for 35 days.\n")
    Path(folder, "logging.md").write_text("# Logging\nLogs are kept for 7 days.\n")
    agent = create_research_agent(coordinator, folder, helper=helper, checkpointer=InMemorySaver())
    print(agent.invoke({"messages": [("user", "How long do we keep backups?")]}, config)["messages"][-1].text)

for unit in lineage(agent.get_state(config).values).units:
    for evidence in unit.assignments[-1].evidence:
        print("Evidence:", evidence.text)
