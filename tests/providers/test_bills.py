"""`lineage()` against the bill that the provider keeps."""

import pytest
from langchain_core.messages import SystemMessage

from benchmarks.loopback import Reply
from routing_graph.testing import assign, call, close, submit
from tests.graph.world import Thread
from tests.providers.seats import APIS, Streamed

pytestmark = pytest.mark.parametrize("driver", [Thread, Streamed])
DATES = {"anthropic": "20261001", "completions": "2026-03-17", "responses": "2026-03-17", "gemini": "12-2025"}


def substitutions(thread):
    return [finding.observed for finding in thread.work.audit if finding.finding == "substitution"]


@pytest.mark.parametrize("api", APIS)
def test_another_model_is_a_substitution_priced_as_observed(seat, api, driver):
    other = APIS[api][2]
    worker = seat(api, Reply([call("read", path="a")], model=other), submit())
    thread = driver([assign(), close()], worker.model).say()
    assert substitutions(thread) == [other]
    assert thread.assignment.usd == pytest.approx(worker.provider.usd)


@pytest.mark.parametrize(("api", "date"), DATES.items())
def test_a_dated_alias_is_no_substitution(seat, api, date, driver):
    worker = seat(api, Reply([call("read", path="a")], model=f"{APIS[api][1]}-{date}"), submit())
    thread = driver([assign(), close()], worker.model).say()
    assert substitutions(thread) == []
    assert thread.assignment.usd == pytest.approx(worker.provider.usd)


def test_a_read_and_both_kinds_of_write_in_one_call_are_each_priced_once(seat, driver):
    def rules(*texts):
        hour = {"type": "ephemeral", "ttl": "1h"}
        return SystemMessage([{"type": "text", "text": text * 500, "cache_control": hour} for text in texts])

    lead = seat("anthropic", "Hello.", "Hello again.", strong=True)
    driver(lead.model, system_prompt=rules("Be kind. ")).say()
    thread = driver(lead.model, system_prompt=rules("Be kind. ", "Be brief. ")).say()
    bill, spend = lead.bills[-1], thread.work.spend
    assert min(bill.read, bill.written["1h"], bill.written["5m"]) > 0
    assert (spend.input_tokens, spend.cache_read_tokens) == (bill.prompt, bill.read)
    assert spend.cache_write_tokens == bill.written.total()
    if driver is Thread:  # when it streams, ChatAnthropic does not pass on which kind each write was
        assert spend.usd == pytest.approx(bill.usd)


def test_a_long_prompt_pays_its_surcharge(seat, driver):
    lead = seat("anthropic", "Read.")
    assert driver(lead.model).say("word " * 90_000).work.usd == pytest.approx(lead.provider.usd)
    assert lead.bills[0].prompt > 100_000


@pytest.mark.parametrize("api", ["completions", "responses"])
@pytest.mark.parametrize(("tier", "factor"), [("priority", 2), ("flex", 0.5)])
def test_a_service_tier_has_its_own_price(seat, api, tier, factor, driver):
    lead = seat(api, "Hello.", "Hello again.", service_tier=tier)
    lead.provider.tier = tier
    assert driver(lead.model).say().say("Again.").work.usd == pytest.approx(factor * lead.provider.usd)
    assert lead.bills[-1].read


def test_two_roles_on_one_client_are_billed_apart(seat, driver):
    both = seat("anthropic", assign(), call("read", path="a"), submit(), close())
    work = driver(both.model, both.model).say().work
    first, second, third, last = (bill.usd for bill in both.bills)
    assert work.by_profile["coordinator"].usd == pytest.approx(first + last)
    assert work.units[0].assignments[0].usd == pytest.approx(second + third)


def test_a_client_with_its_own_address_is_billed_when_it_streams(seat, driver):
    lead = seat("completions", "Hello.", stream_usage=None)
    assert driver(lead.model).say().work.usd == pytest.approx(lead.provider.usd)
