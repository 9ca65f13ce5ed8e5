"""Random histories give the same states as on LangGraph's InMemorySaver."""

import os
import random
from copy import deepcopy
from itertools import count

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, Overwrite, interrupt

from tests.checkpointer.graphs import CHANNELS, chain, thread


def build(saver, channel):
    def reply(state):
        if channel == "plain" and state["value"] == "edit in place":
            state["messages"][0].content += "!"
        name = f"reply {state['turn']}"
        return {"messages": [AIMessage(f"{name} " * 20, id=name)]}

    def review(state):
        return {"value": interrupt("Go on?")} if state["value"] == "pause" else None

    return chain(saver, reply, review, channel=channel, turn=int)


def seen(state):
    return state.values, state.next, [each.value for each in state.interrupts], state.metadata["step"]


class Pair:
    """One thread, run on both savers. InMemorySaver cannot prune or copy, so it just keeps everything."""

    def __init__(self, savers, channel, seed):
        self.savers, self.channel, self.dice = savers, channel, random.Random(seed)
        self.model, self.name, self.turns = build(InMemorySaver(), channel), f"seed {seed}", count()
        self.graphs = [build(saver, channel) for saver in savers]
        self.points = []  # our checkpoint id, the model's, and the run, for each checkpoint that we still have
        self.newest = ""

    def both(self, act, point=None):
        run = f"{self.name} run {next(self.turns)}"
        ours, theirs = ({"checkpoint_ns": "", "checkpoint_id": each} for each in point[:2]) if point else ({}, {})
        act(self.dice.choice(self.graphs), thread(self.name, **ours) | {"metadata": {"run_id": run}})
        act(self.model, thread(**theirs) | {"metadata": {"run_id": run}})
        ours, theirs = (
            sorted(key for each in saver.list(config) if (key := each.checkpoint["id"]) > self.newest)
            for saver, config in ((self.savers[0], thread(self.name)), (self.model.checkpointer, thread()))
        )
        self.points += [(*ids, run) for ids in zip(ours, theirs, strict=True)]
        self.newest = max([self.newest, *theirs])

    def send(self, messages, point=None):
        value = self.dice.choice([None, "pause", "edit in place", {"file": "text " * 300, "n": self.dice.random()}])
        given = {"messages": messages, "value": value, "turn": next(self.turns)}
        durability = "sync" if value == "edit in place" else self.dice.choice(["sync", "async", "exit"])
        self.both(lambda graph, config: graph.invoke(deepcopy(given), config, durability=durability), point)

    def message(self, name=None):
        return HumanMessage("word " * self.dice.choice([1, 50]), id=name or f"user {next(self.turns)}")

    def existing(self):
        return self.dice.choice(self.model.get_state(thread()).values["messages"]).id

    def append(self):
        self.send([self.message() for _ in range(self.dice.choice([1, 1, 5]))])

    def edit(self):
        self.send([self.message(self.existing())])

    def remove(self):
        self.send([RemoveMessage(self.existing()), self.message()])

    def overwrite(self):
        update = {"messages": Overwrite([self.message()])}
        self.both(lambda graph, config: graph.update_state(config, deepcopy(update), "review"))

    def fork(self):
        self.send([self.message()], self.dice.choice(self.points))

    def update(self):
        update = {"messages": [self.message()]}
        self.both(
            lambda graph, config: graph.update_state(config, deepcopy(update), "review"), self.dice.choice(self.points)
        )

    def resume(self):
        if self.model.get_state(thread()).interrupts:
            self.both(lambda graph, config: graph.invoke(Command(resume="yes"), config))

    def prune(self):
        self.dice.choice(self.savers).prune([self.name])
        del self.points[:-1]

    def delete_run(self):
        # Deleting a run also undoes what it wrote on earlier checkpoints, which the model would still show.
        oldest = self.points[0][2]
        if oldest != self.points[-1][2]:
            self.dice.choice(self.savers).delete_for_runs([oldest])
            self.points = [point for point in self.points if point[2] != oldest]

    def copy(self):
        source, self.name = self.name, f"{self.name}+"
        self.savers[0].copy_thread(source, self.name)
        self.savers[1].delete_thread(source)

    def compare(self, points):
        graph = self.dice.choice(self.graphs)
        assert seen(graph.get_state(thread(self.name))) == seen(self.model.get_state(thread()))
        for ours, theirs, _ in points:
            found = graph.get_state(thread(self.name, checkpoint_id=ours))
            assert seen(found) == seen(self.model.get_state(thread(checkpoint_id=theirs)))


MOVES = ["append", "fork", "resume"] * 2 + ["edit", "remove", "overwrite", "update", "prune", "delete_run", "copy"]


@pytest.mark.parametrize("channel", CHANNELS)
def test_random_histories_match_the_in_memory_saver(saver, other, backend, channel):
    rounds = 3 if backend == "sqlite" else 1
    for seed in range(int(os.environ.get("ROUTING_GRAPH_TEST_SEEDS", 1))):
        pair = Pair([saver, other], channel, f"{backend} {channel} {seed}")
        pair.append()
        for move in pair.dice.sample(MOVES * rounds, rounds * len(MOVES)):
            print(seed, move)
            getattr(pair, move)()
            pair.compare([pair.dice.choice(pair.points)])
        pair.compare(pair.points)
        assert len(list(other.list(thread(pair.name)))) == len(pair.points)
