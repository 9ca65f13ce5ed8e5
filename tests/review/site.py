"""A real review server, over threads that each have a scripted graph of their own."""

import re
import threading
import time
from contextlib import nullcontext
from html.parser import HTMLParser

import httpx

from routing_graph import Price, Profile, create_routing_graph, lineage
from routing_graph.review.command import Server
from routing_graph.review.source import Source
from routing_graph.stored import config_of
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.graph.world import World


class Site:
    def __init__(self, saver, source=None):
        self.saver, self.world, self.graphs = saver, World(), {}
        self.server = Server(source or Source(saver, lambda thread, given: nullcontext((self.graphs[thread], given))))
        self.url = self.server.url
        self.origin = self.url.rsplit("/", 2)[0]
        self.client = httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=30)
        self._serving = threading.Thread(target=self.server.run)

    def __enter__(self):
        self._serving.start()
        return self

    def __exit__(self, *_):
        self.client.close()
        self.server.stop()
        self._serving.join()

    def start(self, thread, coordinator, executor=(), *, said="Fix it.", tools=(), config=None, **options):
        graph = self.graphs[thread] = create_routing_graph(
            Profile(ScriptedModel(*coordinator, model="large"), price=Price(5, 25, 0.5)),
            [*self.world.tools, *tools],
            executor=Profile(ScriptedModel(*executor, model="small"), price=Price(1, 5, 0.1)),
            checkpointer=self.saver,
            **options,
        )
        graph.invoke({"messages": [("user", said)]}, {"configurable": {"thread_id": thread, **(config or {})}})

    def pause(self, thread="t", *calls, **options):
        """A thread whose worker waits for approval of these calls."""
        calls = list(calls) or [call("run", command="make")]
        gates = {each["name"]: True for each in calls}
        self.start(thread, [assign(), close("All done.")], [calls, submit()], interrupt_on=gates, **options)

    def page(self, address="", **query):
        response = self.client.get(address, params=query)
        assert response.status_code == 200, response.text
        return Page(response.text)

    def thread(self, thread="t", **query):
        return self.page("thread", id=thread, **query)

    def post(self, address, form, thread="t"):
        return self.client.post(address, params={"id": thread}, data=form, headers={"Origin": self.origin})

    def send(self, address, form, thread="t"):
        """Posts a form of the thread's page as it is now, and waits for the run to end."""
        response = self.post(address, self.thread(thread).hidden | form, thread)
        self.settle(thread)
        return response

    def settle(self, thread="t"):
        deadline = time.monotonic() + 30
        while self.client.get("version", params={"id": thread}).text.startswith("True"):
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def values(self, thread="t"):
        return self.graphs[thread].get_state(config_of(thread)).values

    def answer(self, thread="t"):
        return self.values(thread)["messages"][-1].text

    def work(self, thread="t"):
        return lineage(self.values(thread))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self._texts = html, [], []
        self.feed(html)
        self.text = re.sub(r"\s+", " ", " ".join(self._texts))
        self.hidden = {each["name"]: each["value"] for _, each in self.tags if each.get("type") == "hidden"}

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if not self.cdata_elem or self.cdata_elem not in ("style", "script"):
            self._texts.append(data)
