"""Fixes a failing test in a scratch folder. Run it with no arguments for scripted models, or name two real ones:

python examples/coding_agent.py anthropic:claude-opus-5-6 anthropic:claude-haiku-5-5
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from routing_graph import demo
from routing_graph.templates import create_coding_agent

coordinator, executor = sys.argv[1:] or demo.scripted_models().values()

with TemporaryDirectory() as folder:
    demo.copy_project(Path(folder))
    # With no checkpointer, any command but the check's ends the run, since nobody can approve it.
    agent = create_coding_agent(coordinator, folder, executor=executor, checks={"tests": demo.CHECK})
    answer = agent.invoke({"messages": [("user", demo.TASK)]})["messages"][-1]

print(answer.text)
print("Completion:", answer.response_metadata["completion"])
