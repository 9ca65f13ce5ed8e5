"""A small world for graphs to act on, and a thread that runs in it."""

import asyncio

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from routing_graph import Check, CheckResult, create_routing_graph, declare, lineage, read_only
from routing_graph.testing import ScriptedModel

CONFIG = {"configurable": {"thread_id": "1"}}


class World:
    """Files in memory, with a log of every tool call that really ran."""

    def __init__(self):
        self.files = {"a": "alpha", "b": "bravo"}
        self.ran = []
        self.checked = 0

        def read(path: str) -> str:
            """Read a file."""
            self.ran.append(f"read {path}")
            return self.files[path]

        def write(path: str, text: str = "fixed") -> str:
            """Write a file."""
            self.ran.append(f"write {path}")
            self.files[path] = text
            return f"wrote {path}"

        def run(command: str) -> str:
            """Run a command."""
            self.ran.append(f"run {command}")
            return f"ran {command}"

        self.read, self.write, self.run = declare(read_only(read), paths=["path"]), declare(write, paths=["path"]), run
        self.tools = [self.read, self.write, self.run]
        self.check = Check("tests", self._tests)

    def _tests(self):
        self.checked += 1
        return CheckResult(self.files["a"] == "fixed", f"a is {self.files['a']}")


class Thread:
    """Builds its graph anew for every run, as a restarted process would."""

    def __init__(
        self, coordinator=(), executor=(), *, helper=None, world=None, tools=(), asynchronous=False, **options
    ):
        self.world, self.asynchronous = world or World(), asynchronous
        self.coordinator, self.executor, self.helper = (
            ScriptedModel(*given) if isinstance(given, list | tuple) else given
            for given in (coordinator, executor, helper)
        )
        self.tools = [*self.world.tools, *tools]
        self.options = {"checkpointer": InMemorySaver()} | options
        if self.options.pop("checked", False):
            self.options["checks"] = [self.world.check]
        self.output = {}

    @property
    def graph(self):
        return create_routing_graph(
            self.coordinator, self.tools, executor=self.executor, helper=self.helper, **self.options
        )

    def send(self, given, config=CONFIG, **options):
        if self.asynchronous:
            self.output = asyncio.run(self.graph.ainvoke(given, config, **options))
        else:
            self.output = self.graph.invoke(given, config, **options)
        return self

    def say(self, text="Fix it.", **controls):
        return self.send({"messages": [("user", text)], **controls})

    def resume(self, value):
        return self.send(Command(resume=value))

    def decide(self, *decisions):
        return self.resume({"decisions": [{"type": each} if isinstance(each, str) else each for each in decisions]})

    def done(self):
        """Requires that the run ended with every script used up, and gives the answer."""
        assert "__interrupt__" not in self.output
        for each in (self.coordinator, self.executor, self.helper):
            model = each if isinstance(each, ScriptedModel) else getattr(each, "model", None)
            if isinstance(model, ScriptedModel):
                model.assert_done()
        return self.answer.text

    @property
    def answer(self):
        return self.output["messages"][-1]

    @property
    def completion(self):
        return self.answer.response_metadata["completion"]

    @property
    def pause(self):
        (pending,) = self.output["__interrupt__"]
        return pending.value

    @property
    def asked(self):
        return [action["name"] for action in self.pause["action_requests"]]

    @property
    def values(self):
        return self.graph.get_state(CONFIG).values

    @property
    def work(self):
        return lineage(self.values)

    @property
    def assignment(self):
        return self.work.units[-1].assignments[-1]

    def events(self, kind):
        return [event for event in self.values["journal"] if event["type"] == kind]


def expect(text, then, *, absent=()):
    """A step that requires `text` in what the model was just told, and `absent` nowhere in its request."""

    def step(request):
        for each in [text] if isinstance(text, str) else text:
            assert each in request.last, request.last
        for each in [absent] if isinstance(absent, str) else absent:
            assert each not in request.text
        return then(request) if callable(then) else then

    return step


def edit(name, /, **args):
    return {"type": "edit", "edited_action": {"name": name, "args": args}}


def texts(output):
    return [message.text for message in output["messages"]]
