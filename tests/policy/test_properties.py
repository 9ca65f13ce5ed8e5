"""Random registries, checked against rules that are worked out here from the plain data."""

import random
from collections import Counter

import pytest

from routing_graph.policy import PolicyError, Registry

ROLES = ["coordinator", "executor", "helper"]
PROVIDERS = ["a", "b", "c"]
STAYING = ["orchestration", "verdict", "Mode_D", "force push", "council-review", "synthesis", "schema-recovery"]
STAYING += ["CrossWaveMerge", "audit"]
ORDINARY = ["general", "exploration", "implementation", "triage"]


def random_document(chance):
    def offer():
        return {
            "enabled": chance.random() < 0.8,
            "priority": chance.randrange(3),
            "allowance": chance.choice(["metered", "shared", "unlimited"]),
            "capabilities": chance.sample(["tools", "vision"], chance.randint(0, 2)),
            "deterministic": chance.random() < 0.7,
            "efforts": chance.choice([None, [], ["low"], ["low", "high"]]),
        }

    models = {
        f"m{n}": {
            "status": chance.choice(["active", "active", "preview", "deprecated"]),
            "providers": {provider: offer() for provider in chance.sample(PROVIDERS, chance.randint(1, 3))},
        }
        for n in range(chance.randint(1, 8))
    }
    models["m0"]["status"] = "active"
    provider, first = next(iter(models["m0"]["providers"].items()))
    first["enabled"] = True
    names = [*models, *(f"{provider}:{name}" for name in models for provider in models[name]["providers"])]

    def chain():
        return chance.choices(names, k=chance.randint(0, 5))

    classes = {name: {"chain": chain(), "needs": chance.choice([[], [], ["vision"]])} for name in ORDINARY}
    document = {
        "models": models,
        "primary": chance.choice(["m0", f"{provider}:m0"]),
        "task_classes": classes | {"audit": {"must_stay": True}},
        "profiles": {role: {"chain": chain(), "escalate_to": chain()} for role in ROLES},
    }
    return document, names


def random_request(chance, names):
    return {
        "model": chance.choice([None, None, chance.choice(names)]),
        "provider": chance.choice([None, None, None, chance.choice(PROVIDERS)]),
        "effort": chance.choice([None, None, "low", "high"]),
        "profile": chance.choice(ROLES),
        "task_class": chance.choice(chance.choice([STAYING, ORDINARY, ORDINARY])),
        "resume_active": chance.random() < 0.5,
    }


def reachable(registry, request):
    """Every record that any mix of outages and escalations leads to, or the refusal."""
    try:
        records = [registry.resolve(**request)]
    except PolicyError as error:
        return str(error)
    for record in records:
        fallen, raised = registry.fall_back(record), registry.escalate(record)
        assert (fallen.key, *fallen.fallback_chain) == record.fallback_chain if fallen else not record.fallback_chain
        assert raised is None or (raised.stage > record.stage and raised.key != record.key)
        records += [found for found in (fallen, raised) if found and found not in records]
    return records


def reversed_keys(data):
    return {key: reversed_keys(data[key]) for key in reversed(data)} if isinstance(data, dict) else data


def check(document, request, record):
    model = document["models"][record.model]
    offer = model["providers"][record.chosen_plugin_id]
    assert offer["enabled"] and model["status"] != "deprecated"
    assert record.effort == request["effort"]
    assert record.effort is None or offer["efforts"] is None or record.effort in offer["efforts"]
    assert record.key not in record.fallback_chain
    if request["task_class"] in STAYING:
        allowed = {document["primary"]}
        if (request["profile"], request["task_class"]) == ("coordinator", "orchestration"):
            allowed |= set(document["profiles"]["coordinator"]["chain"])  # the coordinator's own fallbacks
        assert allowed & {record.key, record.model} and record.stage == 0 and "must-stay" in record.scope_flags
    else:
        assert set(document["task_classes"][request["task_class"]]["needs"]) <= set(offer["capabilities"])
        assert offer["deterministic"] or not (request["resume_active"] and request["task_class"] == "implementation")


@pytest.mark.parametrize("seed", range(4))
def test_every_reachable_binding_obeys_the_rules(seed):
    chance, seen = random.Random(seed), Counter()
    for _ in range(100):
        document, names = random_document(chance)
        registry, twin = Registry.model_validate(document), Registry.model_validate(reversed_keys(document))
        for _ in range(25):
            request = random_request(chance, names)
            records, again = reachable(registry, request), reachable(twin, request)
            if isinstance(records, str):
                assert isinstance(again, str)
                continue
            assert records == again == reachable(registry, request)
            if request["task_class"] in STAYING:
                assert document["primary"] in (records[0].key, records[0].model)
            for record in records:
                check(document, request, record)
                seen[record.reason.split()[0]] += 1
                seen["must-stay"] += "must-stay" in record.scope_flags
    assert min(seen["Fallback:"], seen["Escalation"], seen["must-stay"]) > 300
