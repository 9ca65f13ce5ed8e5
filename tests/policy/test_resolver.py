import copy
import pickle
import subprocess
import sys

import pytest
from pydantic import ValidationError

from routing_graph.policy import Lane, PolicyError, Registry, RoutingRecord, same_model

REGISTRY = Registry.model_validate(
    {
        "primary": "a:big",
        "models": {
            "big": {"providers": {"a": {"efforts": ["low", "high"]}, "b": {"priority": 200}}},
            "mid": {"providers": {"a": {"capabilities": ["vision"]}, "b": {"priority": 1, "deterministic": False}}},
            "small": {"providers": {"a": {"efforts": []}, "pool": {"allowance": "shared"}, "off": {"enabled": False}}},
            "tiny": {"providers": {"home": {"allowance": "unlimited", "local": True}}},
            "old": {"status": "deprecated", "providers": {"a": {}}},
        },
        "task_classes": {
            "exploration": {"chain": ["a:small", "pool:small", "tiny"]},
            "review": {"chain": ["old", "a:small", "tiny"]},
            "screenshots": {"needs": ["vision"]},
        },
        "profiles": {
            "executor": {"chain": ["mid", "a:small"], "escalate_to": ["a:big"]},
            "helper": {"chain": ["a:small", "a:mid"], "escalate_to": ["a:mid", "old", "a:big"]},
        },
    }
)


@pytest.mark.parametrize(
    ("request_", "chain"),
    [
        ({}, "b:mid a:mid a:small"),
        ({"profile": "helper"}, "a:small a:mid"),
        ({"model": "small"}, "a:small pool:small b:mid a:mid"),
        ({"model": "small", "provider": "pool"}, "pool:small b:mid a:mid a:small"),
        ({"provider": "a"}, "a:mid a:small b:mid"),
        ({"effort": "high"}, "b:mid a:mid"),
        ({"task_class": "exploration"}, "home:tiny a:small pool:small"),
        ({"task_class": "review"}, "a:small home:tiny"),
        ({"task_class": "Screenshot"}, "a:mid"),
        ({"task_class": "implementation"}, "b:mid a:mid a:small"),
        ({"task_class": "implementation", "resume_active": True}, "a:mid a:small"),
        ({"resume_active": True}, "b:mid a:mid a:small"),
    ],
)
def test_the_order_of_rows(request_, chain):
    record = REGISTRY.resolve(**request_)
    assert [record.key, *record.fallback_chain] == chain.split()


@pytest.mark.parametrize("spelling", ["mode-d", "Mode D", "MODE_D", "auth", "Secret", "force_push", "migration"])
def test_must_stay_overrides_what_was_asked(spelling):
    record = REGISTRY.resolve("tiny", "home", profile="helper", task_class=spelling)
    assert (record.key, record.task_class, record.validation_contract) == ("a:big", "mode-d", "independent")
    assert REGISTRY.fall_back(record) is REGISTRY.escalate(record) is None


def test_a_primary_named_without_a_provider_may_change_provider():
    record = REGISTRY.model_copy(update={"primary": "big"}).resolve(task_class="verdict")
    assert (record.key, record.fallback_chain) == ("a:big", ("b:big",))


def test_the_coordinators_fallbacks_serve_only_its_own_turns():
    registry = REGISTRY.with_profiles({"coordinator": Lane(chain=["a:big", "a:mid"])})
    assert registry.resolve(profile="coordinator", task_class="orchestration").fallback_chain == ("a:mid",)
    assert registry.resolve(profile="coordinator", task_class="deletion").fallback_chain == ()
    assert registry.resolve(profile="executor", task_class="orchestration").fallback_chain == ()


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"task_class": "coding"}, "Unknown task class 'coding'. Choose from: general, "),
        ({"profile": "boss"}, "Choose from: coordinator, executor, helper"),
        ({"model": "huge"}, "Unknown model 'huge'. Choose from: a:big, "),
        ({"provider": "z"}, "Choose from: b, a"),
        ({"model": "old"}, "deprecated"),
        ({"model": "off:small"}, "disabled"),
        ({"model": "a:big", "effort": "max"}, "does not support effort 'max'. Choose from: low, high"),
        ({"profile": "helper", "effort": "low"}, "It takes none"),
        ({"profile": "coordinator"}, "its chain is empty"),
    ],
)
def test_a_refusal_names_the_cause(request_, message):
    with pytest.raises(PolicyError, match=message):
        REGISTRY.resolve(**request_)


def test_the_reason_names_what_was_passed_over():
    assert REGISTRY.resolve(task_class="screenshots").reason == "The chain of the executor. b:mid lacks vision."


def test_a_local_worker_is_one_call_with_a_schema():
    record = REGISTRY.resolve(task_class="exploration")
    assert (record.invocation_template, record.validation_contract) == ("single-call", "schema")
    assert record.scope_flags == ("local", "free")


def test_escalation_climbs_past_unusable_rungs_and_the_one_it_fell_back_to():
    first = REGISTRY.resolve(profile="helper")
    second = REGISTRY.escalate(first)
    third = REGISTRY.escalate(second)
    assert [(record.key, record.stage) for record in (second, third)] == [("a:mid", 1), ("a:big", 3)]
    assert REGISTRY.escalate(third) is None
    assert REGISTRY.escalate(REGISTRY.fall_back(first)).key == "a:big"


def test_a_saved_record_obeys_a_later_registry():
    saved = RoutingRecord.model_validate_json(REGISTRY.resolve().model_dump_json())
    assert saved == REGISTRY.resolve()
    assert Registry().with_profiles({"executor": Lane(chain=["a:small"])}).fall_back(saved).key == "a:small"
    with pytest.raises(ValidationError, match="frozen"):
        saved.model = "other"


def test_names_alone_make_a_registry():
    lanes = {"coordinator": Lane(chain=["x:big"]), "helper": Lane(chain=["ollama:llama3:8b"], escalate_to=["x:big"])}
    registry = Registry().with_profiles(lanes)
    record = registry.resolve(profile="helper")
    assert (record.chosen_plugin_id, record.model) == ("ollama", "llama3:8b")
    assert registry.escalate(record).key == registry.resolve(task_class="payments").key == "x:big"


@pytest.mark.parametrize(
    ("name", "cause"), [("new", "provider:model"), ("z:old", "deprecated"), ("off:small", "disab")]
)
def test_a_profile_cannot_name_an_unusable_model(name, cause):
    with pytest.raises(PolicyError, match=cause):
        REGISTRY.with_profiles({"executor": Lane(chain=[name])})


def test_a_registry_can_be_copied():
    for twin in (copy.deepcopy(REGISTRY), pickle.loads(pickle.dumps(REGISTRY))):
        assert twin == REGISTRY and twin.resolve() == REGISTRY.resolve()


@pytest.mark.parametrize(
    ("dispatched", "observed", "same"),
    [
        ("claude-sonnet-4-5", "claude-sonnet-4-5-20250929", True),
        ("openai:gpt-4o", "gpt-4o-2024-08-06", True),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku-20241022", True),
        ("gemini-2.0-flash", "models/gemini-2.0-flash-001", True),
        ("anthropic/claude-sonnet-4.5", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", True),
        ("claude-opus-4-0", "claude-opus-4@20250514", True),
        ("ollama:llama3:8b", "llama3:8b", True),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", False),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
        ("claude-sonnet-4", "claude-sonnet-4-5-20250929", False),
        ("gpt-5", "gpt-5.1", False),
        ("llama3:8b", "llama3:70b", False),
        ("llama3:instruct", "mistral:instruct", False),
    ],
)
def test_an_alias_is_the_same_model(dispatched, observed, same):
    assert same_model(dispatched, observed) is same_model(observed, dispatched) is same


def test_the_package_loads_no_langchain():
    code = "import sys, routing_graph.policy; print([name for name in sys.modules if name.startswith('lang')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
