"""Which of a provider's answers move work to a fallback, and which do not."""

from itertools import product

import pytest
from langchain_core.exceptions import ModelInvalidRequestError

from benchmarks.loopback import Fault, Reply
from routing_graph import Profile
from routing_graph.testing import assign, call, close, submit
from tests.graph.world import Thread, expect
from tests.providers.seats import APIS, Streamed, reasoned

pytestmark = pytest.mark.usefixtures("no_waiting")
OUTAGES = {
    "429": Fault(429, "Too many requests.", "rate_limit_error"),
    "429 about tokens": Fault(429, "You have reached your token limit for this minute.", "rate_limit_error"),
    "529": Fault(529, "Overloaded.", "overloaded_error"),
    "timeout": Fault("silence"),
    "hang-up": Fault("hang-up"),
}
OVERFLOWS = {
    "anthropic": Fault(400, "prompt is too long: 210000 tokens > 200000 maximum", "invalid_request_error"),
    "completions": Fault(400, "The messages are too long.", "context_length_exceeded"),
    "responses": Fault(400, "Your input exceeds the context window of this model.", "context_length_exceeded"),
    "gemini": Fault(400, "The input token count exceeds the maximum number of tokens allowed.", "INVALID_ARGUMENT"),
}
DRIVERS = {"invoke": Thread, "stream": Streamed, "ainvoke": lambda *a, **k: Thread(*a, asynchronous=True, **k)}


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("routing_graph.nodes.dispatch.RETRY_SECONDS", 0)


def spare(seat, api, *steps):
    """A fallback at another provider."""
    return seat("responses" if api == "anthropic" else "anthropic", *steps)


def found(thread, kind):
    return [finding for finding in thread.work.audit if finding.finding == kind]


@pytest.mark.parametrize(
    ("api", "outage", "driver"),
    [
        (api, outage, driver)
        for api, outage, driver in product(APIS, OUTAGES, DRIVERS)
        if driver == "invoke" or outage in ("529", "hang-up")
    ],
)
def test_an_outage_falls_back_and_is_recorded(seat, api, outage, driver):
    hurry = {"timeout": 1} if outage == "timeout" else {}
    first = seat(api, reasoned(call("read", path="a")), OUTAGES[outage], OUTAGES[outage], **hurry)
    second = spare(seat, api, reasoned(call("read", path="b")), submit())
    thread = DRIVERS[driver]([assign(), close()], Profile(first.model, fallbacks=[second.model])).say()
    assert (thread.done(), thread.world.ran) == ("Done.", ["read a", "read b"])
    assert "alpha" in second.requests[0].text
    assert [finding.configured.partition(":")[2] for finding in found(thread, "fallback")] == [second.name]
    assert not thread.events("Compacted")
    assert thread.assignment.usd == pytest.approx(first.provider.usd + second.provider.usd)


@pytest.mark.parametrize("api", APIS)
def test_a_stream_that_ends_early_is_tried_again(seat, api):
    lead = seat(api, Reply(["The first half"], stop="dropped"), "The whole answer.", require_finish_signal=True)
    assert Streamed(lead.model).say().done() == "The whole answer."


@pytest.mark.parametrize(("api", "code"), [("anthropic", "overloaded_error"), ("completions", "server_error")])
def test_an_outage_inside_a_stream_falls_back(seat, api, code):
    first, second = seat(api, Fault(200, code=code), Fault(200, code=code)), spare(seat, api, submit())
    thread = Streamed([assign(), close()], Profile(first.model, fallbacks=[second.model])).say()
    assert (thread.done(), len(found(thread, "fallback"))) == ("Done.", 1)


@pytest.mark.parametrize("api", APIS)
def test_a_bad_request_fails_the_run_and_it_can_be_resumed(seat, api):
    first, second = seat(api, Fault(400, "No such parameter.", "invalid_request_error"), submit()), spare(seat, api)
    thread = Thread([assign(), close()], Profile(first.model, fallbacks=[second.model]))
    with pytest.raises(ModelInvalidRequestError, match="No such parameter"):
        thread.say()
    assert (thread.send(None).done(), found(thread, "fallback")) == ("Done.", [])


# When it streams Chat Completions, ChatOpenAI drops a refusal, which then reads as an empty response.
@pytest.mark.parametrize(
    ("api", "driver"), [c for c in product(APIS, [Thread, Streamed]) if c != ("completions", Streamed)]
)
def test_a_workers_refusal_reaches_the_coordinator_and_does_not_fall_back(seat, api, driver):
    refusal = Reply([] if api == "anthropic" else ["I cannot help with that."], stop="refusal")
    first, second = seat(api, refusal, refusal), spare(seat, api)
    ending = expect("refused", close("It was refused.", outcome="cancelled", reason="Refused."))
    thread = driver([assign(), ending], Profile(first.model, fallbacks=[second.model])).say()
    assert (thread.done(), found(thread, "fallback")) == ("It was refused.", [])


@pytest.mark.parametrize("api", APIS)
def test_a_coordinators_refusal_is_the_answer(seat, api):
    lead = seat(api, Reply([] if api == "anthropic" else ["I cannot help with that."], stop="refusal"), "Hello.")
    thread = Thread(lead.model).say()
    assert "refused" in thread.done()
    assert thread.say("Say hello.").done() == "Hello."


def test_a_call_that_a_refusal_broke_off_does_not_run(seat):
    worker = seat("anthropic", Reply([call("write", path="a", text="half")], stop="refusal"), submit())
    assert Thread([assign(), close()], worker.model).say().world.ran == []


@pytest.mark.parametrize("api", APIS)
def test_a_rejected_approval_and_a_failed_check_do_not_fall_back(seat, api):
    first = seat(api, call("run", command="rm"), submit(), call("write", path="a"), submit())
    worker = Profile(first.model, fallbacks=[spare(seat, api).model])
    thread = Thread([assign(checks=["tests"]), close()], worker, checked=True, interrupt_on={"run": True})
    assert (thread.say().decide("reject").done(), thread.world.ran) == ("Done.", ["write a"])
    assert ([check.passed for check in thread.assignment.checks], found(thread, "fallback")) == ([False, True], [])


@pytest.mark.parametrize("driver", [Thread, Streamed])
@pytest.mark.parametrize("api", APIS)
def test_an_overflow_compacts_the_view(seat, api, driver):
    reads = [reasoned(call("read", path=str(number))) for number in range(6)]
    first = seat(api, *reads, OVERFLOWS[api], reasoned(call("read", path="a")), reasoned(submit()))
    thread = driver([assign("Read the six."), close()], Profile(first.model, fallbacks=[spare(seat, api).model]))
    thread.world.files |= {str(number): f"line {number}\n" * 1_000 for number in range(6)}
    assert (thread.say().done(), found(thread, "fallback"), len(thread.events("Compacted"))) == ("Done.", [], 1)
    refused, compacted = first.requests[6:8]
    assert len(compacted.text) < len(refused.text) / 2
    assert "Read the six." in compacted.text
