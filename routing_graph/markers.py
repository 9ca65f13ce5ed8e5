"""Start markers, which tell a write that never began from one that may have happened.

A marker is a pending write on a checkpoint from before the call. Every later run of the thread finds the same one,
and savers keep the first write under a task id, so only one run ever reads back its own nonce.
"""

from itertools import count
from secrets import token_hex
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from langchain_core.runnables import RunnableConfig

from routing_graph.internals import namespace_of, saver_of
from routing_graph.io import Async
from routing_graph.parents import await_parents, place, stored
from routing_graph.work import Call, Desk

CHANNEL = "routing_graph_started"


class Marker:
    def __init__(self, io: Async, config: RunnableConfig, desk: Desk, call: Call) -> None:
        self.io, self.config, self.saver, self.anchors = io, config, saver_of(config), desk.anchors
        self.just_taken = desk.just_taken and len(desk.anchors) == 1
        self.name = f"{desk.turn and desk.turn.id} {call.id} {call.fingerprint}"

    async def claim(self) -> bool:
        """Whether the call is this run's to make."""
        if self.saver is None:
            return True
        await await_parents(self.io, self.config)
        # A turn that has only just been taken has no markers to look for, unless a rival's, which the read-back finds.
        if self.just_taken and await self._mark(place(self.config, namespace_of(self.config), self.anchors[0]), {}):
            return True
        anchor, marks = await self._read()
        return anchor is not None and self._key(marks) not in marks and await self._mark(anchor, marks)

    async def _mark(self, anchor: RunnableConfig, marks: dict[str, Any]) -> bool:
        key, nonce = self._key(marks), token_hex(16)
        await self.io.method(self.saver, "put_writes", anchor, [(CHANNEL, nonce)], key)
        return (await self._read())[1].get(key) == nonce

    async def release(self) -> None:
        """Lets the call start again, because it paused itself and LangGraph restarts such a tool from its top."""
        anchor, marks = await self._read()
        if anchor:
            await self.io.method(self.saver, "put_writes", anchor, [(CHANNEL, "released")], _id(self._key(marks)))

    async def started(self) -> bool:
        """Whether the call may have run, if only up to its own pause. With its markers pruned away, it may."""
        if self.saver is None:
            return False
        anchor, marks = await self._read()
        return anchor is None or self._key({}) in marks

    def _key(self, marks: dict[str, Any]) -> str:
        """The task id of the first attempt that has not been released."""
        return next(key for attempt in count() if _id(key := _id(f"{self.name} {attempt}")) not in marks)

    async def _read(self) -> tuple[RunnableConfig | None, dict[str, Any]]:
        for checkpoint in self.anchors:
            if saved := await stored(self.io, self.config, namespace_of(self.config), checkpoint):
                return saved.config, {
                    task: value for task, channel, value in saved.pending_writes or () if channel == CHANNEL
                }
        return None, {}


def _id(name: str) -> str:
    return str(uuid5(NAMESPACE_OID, name))
