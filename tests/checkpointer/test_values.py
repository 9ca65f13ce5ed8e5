"""What goes in comes out, and is stored once."""

import json
import math
import os
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from cryptography.fernet import Fernet
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from routing_graph.checkpointers import SQLSaver, StorageError, memory
from tests.checkpointer.databases import query, readable
from tests.checkpointer.graphs import ask, chain, chat, exchanges, idle, say, texts, thread

LONG = "long enough to get a row of its own " * 5
VALUES = [
    "nul \0 here",
    math.nan,
    -math.inf,
    1e22,
    -0.0,
    2**63,
    None,
    b"\x00\xff",
    "한국어 🙂",
    {"nested": [1, 1.0, True, {"nul\0": math.nan}]},
    {1: LONG * 9, "1": LONG * 9},
    {f"key {n}": LONG + str(n) for n in reversed(range(40))},
    [0.5] * 2000,
    [1, LONG, "small", None, [LONG], LONG, *range(20)],
    [[LONG, 1], [LONG, 1.0], [LONG, True]],
    [uuid.UUID(int=1), str(uuid.UUID(int=1)), Decimal("1.10"), datetime(2026, 1, 1, tzinfo=UTC), {1, 2}, LONG],
    [HumanMessage(LONG, id="1"), AIMessage(LONG, id="1"), AIMessage(LONG, id="1", extra="field")],
]


def put(saver, value, config=None, metadata=None):
    checkpoint = empty_checkpoint() | {"channel_values": {"value": value}}
    return saver.put(config or thread(), checkpoint, metadata or {}, {})


def get(saver, config=None):
    return saver.get_tuple(config or thread()).checkpoint["channel_values"]["value"]


def test_awkward_values_keep_their_value_and_type(saver, other):
    config = thread()
    for value in VALUES:
        config = put(saver, value, config)
        saver.put_writes(config, [("value", value)], "task")
        for reader in (saver, other, other):
            assert repr(get(reader)) == repr(reader.get_tuple(thread()).pending_writes[0][2]) == repr(value)


@pytest.mark.parametrize("length", [2, 30])
def test_messages_edited_in_place_are_stored_as_edited(saver, other, length):
    call = {"name": "read", "args": {"path": "a"}, "id": "1"}
    messages = [AIMessage(f"{n} {LONG}", id=str(n), tool_calls=[call]) for n in range(length)]
    config, history = thread(), []
    for edit in (
        lambda messages: None,
        lambda messages: setattr(messages[0], "content", "redacted"),
        lambda messages: messages[1].tool_calls[0]["args"].update(path="b"),
        lambda messages: messages[0].additional_kwargs.update(seen=1),
        lambda messages: messages[0].additional_kwargs.update(seen=True),
        lambda messages: setattr(messages[-1], "extra", "field"),
        lambda messages: messages.reverse(),
    ):
        edit(messages)
        config = put(saver, messages, config)
        history.append((config, repr(messages)))
        messages = get(saver) if len(history) % 2 else messages  # loaded ones get edited too
    assert [(config, repr(get(other, config))) for config, _ in history] == history


def test_editing_what_was_loaded_changes_no_later_read(saver):
    put(saver, [AIMessage([{"type": "text", "text": LONG}])])
    for _ in range(3):
        [message] = get(saver)
        assert message.text == LONG
        message.content[0]["text"] = "edited"


@pytest.mark.parametrize("channel", ["plain", "snapshots"])
def test_each_message_is_stored_once_even_by_two_processes(saver, other, channel):
    def answer(state):
        return {"messages": [AIMessage(LONG)]}

    graphs = [chain(each, answer, channel=channel) for each in (saver, other)]
    for number in range(12):
        graphs[number % 2].invoke({"messages": [HumanMessage(LONG, id=str(number))]}, thread(), durability="sync")
    assert readable(saver).count(LONG.encode()) <= 24 + 12  # an input is stored as it came, too
    assert query(saver, "SELECT max(length(body)) FROM rg_checkpoints")[0][0] < 400


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_list_edited_all_over_survives_a_prune(saver, other):
    config, elements = thread(), [f"{n} {LONG}" for n in range(300)]
    for step in (2, 3, 7):
        config = put(saver, elements, config)
        elements[::step] = [f"{step} {each}" for each in elements[::step]]
    put(saver, elements, config)
    saver.prune(["1"])
    assert get(other) == elements


class Cipher:
    fernet = Fernet(Fernet.generate_key())

    def encrypt(self, plaintext):
        return "fernet", self.fernet.encrypt(plaintext)

    def decrypt(self, name, ciphertext):
        return self.fernet.decrypt(ciphertext)


def test_with_an_encrypted_serializer_no_state_is_readable(url):
    with SQLSaver(url, serde=EncryptedSerializer(Cipher())) as saver:
        graph = chain(saver, idle, ask)
        given = {"messages": [("user", f"secret {LONG}")], "value": {"secret key": LONG * 9, "b": "secret"}}
        graph.invoke(given, thread() | {"metadata": {"note": "secret"}})
        put(saver, "secret", thread("2"))
        saver.store.put(("notes",), "key", {"text": "secret"})
        assert graph.get_state(thread()).values["value"] == given["value"]
        assert len(list(saver.list(None, filter={"note": "secret"}))) == 3
        assert saver.pending_interrupts()[0].value == "Go on?"
        assert not any(text in readable(saver) for text in (b"secret", b"long enough", b"Go on?"))
        items = query(saver, "SELECT count(*) FROM rg_items")
        graph.update_state(thread(), None)
        assert query(saver, "SELECT count(*) FROM rg_items") == items


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_custom_serializer_sees_every_value(url):
    class Redacting:
        def dumps_typed(self, value):
            return "json", json.dumps(value | {"token": "hidden"} if "token" in str(value) else value).encode()

        def loads_typed(self, data):
            return json.loads(data[1])

    with SQLSaver(url, serde=Redacting()) as saver:
        put(saver, {"token": "secret", "text": LONG * 9})
        assert get(saver) == {"token": "hidden", "text": LONG * 9}


@dataclass
class Note:
    text: str


@pytest.mark.parametrize("backend", ["sqlite"])
def test_an_allowlist_holds_for_values_that_are_cached(url):
    with SQLSaver(url, serde=JsonPlusSerializer(allowed_msgpack_modules=None)) as strict:
        allowing = strict.with_allowlist([(Note.__module__, "Note")])
        put(allowing, [Note(LONG)])
        assert [get(each) for each in (strict, allowing, strict)] == [[{"text": LONG}], [Note(LONG)], [{"text": LONG}]]


def test_metadata_filters_are_matched_as_data(saver):
    keys = ["two words", "it's", 'say "hi"', "a.b", "$[0]", "%", "키"]
    for name, key in enumerate(keys):
        put(saver, None, thread(name), {key: "x' OR '1'='1", "a": {"b": "x' OR '1'='1"}})
    for name, key in enumerate(keys):
        [found] = saver.list(None, filter={key: "x' OR '1'='1"})
        assert found.config["configurable"]["thread_id"] == str(name)


def test_listing_pages_through_copies_that_share_checkpoint_ids(saver):
    config = thread()
    for number in range(12):
        config = put(saver, number, config, {"early": number < 2})
    for name in "23":
        saver.copy_thread("1", name)
    found = [each.checkpoint["channel_values"]["value"] for each in saver.list(None, filter={"early": True}, limit=5)]
    assert found == [1, 1, 1, 0, 0]


def test_thread_ids_and_namespaces_are_exact(saver):
    names = ["a", "A", "a ", "á", "🙂", "😀", "%", "", 7, uuid.UUID(int=7), "🙂" * 512]
    places = [thread(name) for name in names] + [thread("a", checkpoint_ns="n" * 9000 + end) for end in "ab"]
    for number, config in enumerate(places):
        put(saver, number, config)
    assert [get(saver, config) for config in places] == list(range(len(places)))
    for name, cause in (("x" * 513, "at most 512"), ("a\0", "NUL"), (None, "thread id is needed")):
        with pytest.raises(ValueError, match=cause):
            put(saver, 1, thread(name))


def test_a_large_value_round_trips(saver, other):
    value = [uuid.uuid4().bytes * 8 for _ in range(2000)] + [b"".join(uuid.uuid4().bytes for _ in range(70_000))]
    put(saver, value)
    assert get(other) == value


@pytest.mark.parametrize("backend", ["mysql"])
def test_a_value_past_the_servers_packet_limit_is_refused_and_loses_nothing(saver):
    config = put(saver, "before")
    with pytest.raises(StorageError, match="max_allowed_packet"):
        put(saver, os.urandom(query(saver, "SELECT @@max_allowed_packet")[0][0]), config)
    assert get(saver) == "before"


@pytest.mark.parametrize("backend", ["sqlite"])
def test_memory_is_bounded_and_forgetting_loses_nothing(saver, monkeypatch):
    monkeypatch.setattr(memory, "BUDGET", 20_000)
    graph = chat(saver)
    for name in [*range(20)] * 2:
        say(graph, LONG, thread(name))
    assert saver._memory.size <= 20_000
    assert texts(graph, thread(0)) == exchanges(LONG, LONG)
