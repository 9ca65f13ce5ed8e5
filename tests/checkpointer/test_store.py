"""SQLStore answers as LangGraph's InMemoryStore does."""

import asyncio
import random

import pytest
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from routing_graph.checkpointers import SQLStore

LABELS = ["a", "A", "a b", "a%", "a_", "a-", "a/", "🙂"]


def contents(items):
    return sorted((item.namespace, item.key, item.value) for item in items)


def test_random_operations_match_the_in_memory_store(saver, other):
    dice, model = random.Random(1), InMemoryStore()
    places = [
        (tuple(dice.choices(LABELS, k=dice.randint(1, 3))), dice.choice(["k", "K", "k" * 5000])) for _ in range(30)
    ]
    for _ in range(4):
        puts = [
            PutOp(*dice.choice(places), {"n": dice.randrange(4), "in": {"x": dice.choice("a\0")}}) for _ in range(20)
        ]
        puts += [PutOp(*dice.choice(places), None) for _ in range(4)]
        saver.store.batch(puts)
        model.batch(puts)
        gets = [GetOp(*place) for place in places]
        assert [item and item.value for item in other.store.batch(gets)] == [i and i.value for i in model.batch(gets)]
        for wanted in (None, {"n": 1}, {"n": {"$gte": 1, "$ne": 2}}, {"in": {"x": "\0"}}):
            for prefix in ((), ("a",), dice.choice(places)[0]):
                ours, theirs = (each.search(prefix, filter=wanted, limit=99) for each in (other.store, model))
                assert contents(ours) == contents(theirs)


def test_namespaces_are_listed(saver):
    model = InMemoryStore()
    for store in (saver.store, model):
        store.batch([PutOp((first, "x", last), "k", {}) for first in LABELS for last in "yz"])
    for options in ({}, {"prefix": ("a",)}, {"suffix": ("*", "z")}, {"max_depth": 1}, {"limit": 3, "offset": 2}):
        assert saver.store.list_namespaces(**options) == model.list_namespaces(**options)


async def test_an_update_keeps_its_creation_time_and_comes_first(url, saver):
    store = SQLStore(saver.engine)
    await asyncio.gather(*(store.aput(("notes",), str(n), {"n": n}) for n in range(20)))
    before = await store.aget(("notes",), "3")
    await store.aput(("notes",), "3", {"n": -1})
    [after] = await saver.store.asearch(("notes",), limit=1)
    assert (after.key, after.value, after.created_at) == ("3", {"n": -1}, before.created_at)
    pages = [store.search(("notes",), filter={"n": {"$gt": 9}}, limit=4, offset=at) for at in (0, 4, 8)]
    assert sorted(item.value["n"] for page in pages for item in page) == list(range(10, 20))


@pytest.mark.parametrize("backend", ["sqlite"])
def test_mistakes_are_named(saver):
    saver.store.put(("a", "b"), "k", {"n": 1})
    with pytest.raises(InvalidNamespaceError):
        saver.store.batch([PutOp(("a.b",), "k", {"n": 2})])
    with pytest.raises(ValueError, match=r"\$gte"):
        saver.store.search(("a",), filter={"n": {"$ge": 1}})
    assert saver.store.get(("a", "b"), "k").value == {"n": 1}
