"""What the real clients send. The providers refuse a request that breaks their rules."""

import json
import re
from itertools import pairwise

import pytest
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware

from benchmarks.loopback import Reply
from routing_graph import Profile, read_only
from routing_graph.models import Models
from routing_graph.policy import Registry
from routing_graph.testing import assign, call, close, submit
from tests.graph.world import Thread
from tests.providers.seats import APIS, Streamed, reasoned

NAMES = list(APIS)
# Each API takes each role once, and overhears each other one.
CASTS = [[NAMES[(first + step) % 4] for step in range(3)] for first in range(4)]


@pytest.mark.parametrize("driver", [Thread, Streamed])
@pytest.mark.parametrize("projection", [True, False])
@pytest.mark.parametrize("cast", CASTS, ids="-".join)
def test_mixed_providers_get_valid_growing_requests_and_the_bill_adds_up(seat, cast, projection, driver):
    lead = seat(
        cast[0],
        reasoned("First, a look.", assign("Look.", worker="helper")),
        reasoned(call("ask_user", question="Go on?")),
        reasoned(assign("Fix a.", worker="executor", checks=["tests"])),
        reasoned(assign("Look again.", worker="helper")),
        reasoned(close("Fixed.")),
        reasoned("You are welcome."),
        strong=True,
    )
    executor = seat(
        cast[1],
        reasoned(call("write", path="b"), call("no_such_tool")),
        reasoned(submit()),
        reasoned("The check failed.", call("write", path="a")),
        reasoned(submit()),
    )
    helper = seat(
        cast[2],
        reasoned("Reading.", call("read", path="a"), call("read", path="missing")),
        reasoned("I forget to return."),
        reasoned(submit()),
        reasoned(call("read", path="a")),
        reasoned(submit()),
    )
    thread = driver(lead.model, executor.model, helper=helper.model, checked=True, projection=projection)
    assert thread.say().resume("Yes.").done() == "Fixed."
    assert thread.say("Thanks.").done() == "You are welcome."
    seats = {"coordinator": lead, "executor": executor, "helper": helper}
    for (role, each), api in zip(seats.items(), cast, strict=True):
        prompts = [list(map(repr, request.blocks)) for request in each.requests]
        assert not any(re.search(r'"(any|one|all)_?of":', b.text, re.I) for b in each.requests[0].blocks)
        assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(prompts))
        assert api == "completions" or sum(bool(b.signature) for b in each.requests[-1].blocks) >= len(prompts) - 2
        assert thread.work.by_profile[role].usd == pytest.approx(each.provider.usd)
        assert thread.work.by_profile[role].cache_read_tokens == sum(bill.read for bill in each.bills) > 0
    assert {finding.finding for finding in thread.work.audit} == {"decision"}


@pytest.mark.parametrize("api", APIS)
def test_a_held_profile_takes_over_from_other_providers(seat, api):
    lead = seat("responses", reasoned(assign()), strong=True)
    worker = seat(api, reasoned(call("read", path="a")), reasoned(call("write", path="a")), reasoned("I read alpha."))
    thread = Thread(lead.model, worker.model, interrupt_on={"write": True}).say()
    thread.resume({"hold": "executor", "message": "What did you read?"})
    assert thread.answer.text == "I read alpha."
    assert "alpha" in worker.requests[-1].text


@pytest.mark.parametrize("api", ["anthropic", "completions", "responses"])
def test_ids_that_a_server_repeats_or_garbles_are_replaced(seat, api):
    reads = [reasoned(call("read", path="a") | {"id": id}) for id in ("same", "same", "functions.read:0")]
    worker = seat(api, *reads, submit())
    thread = Thread([assign(), close()], worker.model).say()
    assert (thread.done(), thread.world.ran) == ("Done.", ["read a"] * 3)


@pytest.mark.parametrize("driver", [Thread, Streamed])
@pytest.mark.parametrize("api", APIS)
def test_a_call_cut_off_at_the_token_limit_does_not_run(seat, api, driver):
    worker = seat(api, Reply([call("write", path="a", text="half")], stop="length"), submit())
    thread = driver([assign(), close()], worker.model).say()
    assert (thread.done(), thread.world.ran) == ("Done.", [])
    assert "cut off" in worker.requests[-1].text


@pytest.mark.parametrize("cache", [True, False])
def test_caching_can_be_turned_off(seat, cache):
    lead, worker = seat("anthropic", assign(), close(), strong=True), seat("anthropic", submit())
    Thread(Profile(lead.model, cache=cache), worker.model).say().done()
    assert {"cache_control" in json.dumps(request.body) for request in lead.requests} == {cache}
    assert bool(lead.bills[-1].read) == cache
    assert "cache_control" in json.dumps(worker.requests[0].body)


@pytest.mark.parametrize("calls", [1, 8, 9, 10, 19, 30])
def test_the_cache_is_read_however_much_was_added_since(seat, calls):
    @read_only
    def look(number: int) -> str:
        """Look."""
        return f"thing {number}"

    looks = reasoned("Looking.", *(call("look", number=number) for number in range(calls)))
    lead = seat("anthropic", reasoned(assign()), reasoned(assign("Again.")), reasoned(close()), strong=True)
    worker = seat("anthropic", looks, reasoned(submit()), looks, reasoned(submit()))
    Thread(lead.model, worker.model, tools=[look], projection=False, system_prompt="Be exact. " * 100).say().done()
    for each in (lead, worker):
        assert [bill.read for bill in each.bills[1:]] == [bill.prompt for bill in each.bills[:-1]]


def test_an_applications_hour_long_markers_are_not_preceded_by_shorter_ones(seat):
    worker = seat("anthropic", [call("read", path=str(number)) for number in range(12)], submit())
    middleware = [AnthropicPromptCachingMiddleware(ttl="1h")]
    Thread([assign(), close()], Profile(worker.model, middleware=middleware)).say().done()
    assert {block.marker for block in worker.requests[-1].blocks} == {None, "1h"}


EFFORT = {
    "anthropic": lambda body: body["output_config"]["effort"],
    "completions": lambda body: body["reasoning_effort"],
    "responses": lambda body: body["reasoning"]["effort"],
    "gemini": lambda body: next(iter(body["generationConfig"]["thinkingConfig"].values())).lower(),
}


@pytest.mark.parametrize("api", APIS)
def test_effort_reaches_the_provider(seat, api):
    lead, worker = seat(api, assign(), close(), strong=True), seat(api, submit())
    Thread(Profile(lead.model, effort="high"), Profile(worker.model, effort="low")).say().done()
    assert [EFFORT[api](request.body) for request in (*lead.requests, *worker.requests)] == ["high", "high", "low"]


def test_effort_joins_the_reasoning_options_of_a_client(seat):
    worker = seat("responses", submit(), reasoning={"summary": "auto"})
    Thread([assign(), close()], Profile(worker.model, effort="low")).say().done()
    assert worker.requests[0].body["reasoning"] == {"summary": "auto", "effort": "low"}
    assert "reasoning_effort" not in worker.requests[0].body


@pytest.mark.parametrize("api", APIS)
def test_an_effort_that_the_model_lacks_is_refused(seat, api):
    with pytest.raises(ValueError, match="low"):
        Thread([], Profile(seat(api).model, effort="ludicrous")).say()


@pytest.mark.parametrize(
    ("api", "provider"), [("anthropic", "anthropic"), ("completions", "gateway"), ("gemini", "google_genai")]
)
def test_a_registry_row_builds_its_own_client(seat, monkeypatch, api, provider):
    worker = seat(api, call("read", path="a"), submit())
    monkeypatch.setenv("LOOPBACK_KEY", "none")
    row = {provider: {"base_url": worker.provider.url, "api_key_env": "LOOPBACK_KEY"}}
    policy = Registry(models={worker.name: {"providers": row}})
    thread = Streamed([assign(), close()], worker.name, policy=policy).say()
    assert thread.assignment.usd == pytest.approx(worker.provider.usd)


@pytest.mark.parametrize("name", ["gpt-5.5", "openai:gpt-5.5"])
def test_an_openai_model_named_by_a_string_uses_the_responses_api(monkeypatch, name):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    for variable in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.delenv(variable, raising=False)
    models = Models({"coordinator": Profile(name)}, Registry())  # built, and never called
    assert models.named("coordinator", "openai:gpt-5.5").use_responses_api
