"""The rules that bind work to a model. Pure: no clock, no environment, no I/O."""

from collections.abc import Iterable, Mapping, Set
from functools import reduce
from itertools import filterfalse, product
from operator import and_
from typing import NamedTuple, get_args

from routing_graph.policy.catalog import Catalog
from routing_graph.policy.errors import PolicyError, unknown
from routing_graph.policy.record import RoutingRecord, ScopeFlag
from routing_graph.policy.schema import Lane, Role

ROLES: dict[str, Role] = {role: role for role in get_args(Role)}


class Work(NamedTuple):
    """What stays the same through every fallback and escalation."""

    role: Role
    task_class: str
    effort: str | None
    resumed: bool


class Rule(NamedTuple):
    """The rows that meet one demand of the work, and what is wrong with the others."""

    rows: Set[str]
    otherwise: str


class Resolver:
    def __init__(self, catalog: Catalog, primary: str | None, lanes: Mapping[Role, Lane]) -> None:
        self.catalog = catalog
        self.lanes = {role: lanes.get(role, Lane()) for role in ROLES.values()}
        self.primary = catalog.expand([primary] if primary else self.lanes["coordinator"].chain[:1])
        self.role_chains = {role: catalog.expand(lane.chain) for role, lane in self.lanes.items()}
        self.class_chains = {name: catalog.expand(task.chain) for name, task in catalog.classes.items()}
        for name, task in catalog.classes.items():
            if task.free_eligible:
                keys = self.class_chains[name]
                self.class_chains[name] = _ahead((k for k in keys if catalog.rows[k].allowance == "unlimited"), keys)
        self.able = {
            (role, name, resumed): reduce(and_, (rule.rows for rule in self._rules(Work(role, name, None, resumed))))
            for role, name, resumed in product(self.lanes, catalog.classes, (False, True))
        }

    def resolve(
        self, model: str | None, provider: str | None, effort: str | None, profile: str, task_class: str, resumed: bool
    ) -> RoutingRecord:
        if profile not in ROLES:
            raise PolicyError(unknown("profile", profile, ROLES))
        work = Work(ROLES[profile], self.catalog.task_class(task_class), effort, bool(resumed))
        keys, reason = self._candidates(work, model, provider)
        if not (able := self._able(work, keys)):
            causes = "; ".join(self._obstacle(work, key) for key in keys[:5]) or "its chain is empty"
            raise PolicyError(
                f"No model can take {work.task_class} work as the {work.role}: {causes}. "
                f"Add one that can to the chain of the class or of the {work.role}."
            )
        chosen, fit = able[0], self._taking_effort(work, able)
        if fit[:1] != (chosen,):
            efforts = ", ".join(self.catalog.rows[chosen].efforts or ())
            fix = f"Choose from: {efforts}." if efforts else "It takes none, so leave the effort out."
            raise PolicyError(f"{chosen} does not support effort {effort!r}. {fix}")
        reason += "".join(f" {self._obstacle(work, key)}." for key in keys[: min(keys.index(chosen), 3)])
        return self._bind(work, chosen, fit[1:], 0, reason)

    def fall_back(self, record: RoutingRecord) -> RoutingRecord | None:
        work = self._work_of(record)
        if not (keys := self._fit(work, record.fallback_chain)):
            return None
        return self._bind(work, keys[0], keys[1:], record.stage, f"Fallback: {record.key} was unavailable.")

    def escalate(self, record: RoutingRecord) -> RoutingRecord | None:
        work = self._work_of(record)
        if self.catalog.classes[work.task_class].must_stay:
            return None
        ladder = self.lanes[work.role].escalate_to
        # A fallback or a class's chain may have put the work on a rung already. It never climbs down from there.
        held = (rung for rung, name in enumerate(ladder, 1) if record.key in self.catalog.keys(name))
        for rung in range(max([record.stage, *held]), len(ladder)):
            if self._fit(work, self.catalog.keys(ladder[rung])):
                keys = self._fit(work, self.catalog.expand(ladder[rung:]))
                return self._bind(work, keys[0], keys[1:], rung + 1, f"Escalation from {record.key}.")
        return None

    def _work_of(self, record: RoutingRecord) -> Work:
        name = self.catalog.task_class(record.task_class)
        return Work(record.agent_type_id, name, record.effort, record.continuity_mode == "resumed")

    def _candidates(self, work: Work, model: str | None, provider: str | None) -> tuple[tuple[str, ...], str]:
        catalog, task = self.catalog, self.catalog.classes[work.task_class]
        if task.must_stay:
            if not self.primary:
                raise PolicyError(f"{work.task_class} work stays on the primary model. Set 'primary' in the registry.")
            return self._staying(work), f"{work.task_class} must stay on the primary model."

        keys = self.class_chains[work.task_class] or self.role_chains[work.role]
        if model is not None:
            name = model if provider is None or model.startswith(f"{provider}:") else f"{provider}:{model}"
            return _ahead(catalog.usable(name), keys), f"{name} was asked for."
        if provider is not None:
            if not (served := _among(catalog.by_provider.get(provider, set()), keys)):
                providers = dict.fromkeys(catalog.rows[key].provider for key in keys)
                raise PolicyError(unknown(f"provider for {work.task_class} work", provider, providers))
            return _ahead(served, keys), f"Provider {provider} was asked for."
        if not task.chain:
            return keys, f"The chain of the {work.role}."
        return keys, f"The chain of {work.task_class}{', unlimited allowances first' if task.free_eligible else ''}."

    def _staying(self, work: Work) -> tuple[str, ...]:
        """The primary model's rows. The coordinator's own turns may also use the stand-ins named for that role."""
        own_turn = (work.role, work.task_class) == ("coordinator", "orchestration")
        return _ahead(self.primary, self.role_chains["coordinator"]) if own_turn else self.primary

    def _rules(self, work: Work) -> list[Rule]:
        """Every binding passes all of these, whether it is the first, a fallback or an escalation."""
        catalog, task = self.catalog, self.catalog.classes[work.task_class]
        rules = [Rule(catalog.in_use, "is disabled or deprecated")]
        if task.must_stay:
            return [*rules, Rule(set(self._staying(work)), "is not the primary model")]
        rules += [Rule(catalog.by_capability.get(need, set()), f"lacks {need}") for need in task.needs]
        if work.resumed and task.structural:
            rules.append(Rule(catalog.deterministic, "is nondeterministic, and structural work is being resumed"))
        return rules

    def _obstacle(self, work: Work, key: str) -> str:
        return next(f"{key} {rule.otherwise}" for rule in self._rules(work) if key not in rule.rows)

    def _able(self, work: Work, keys: tuple[str, ...]) -> tuple[str, ...]:
        return _among(self.able[work.role, work.task_class, work.resumed], keys)

    def _taking_effort(self, work: Work, keys: tuple[str, ...]) -> tuple[str, ...]:
        if work.effort is None:
            return keys
        return _among(self.catalog.by_effort.get(work.effort, self.catalog.any_effort), keys)

    def _fit(self, work: Work, keys: tuple[str, ...]) -> tuple[str, ...]:
        return self._taking_effort(work, self._able(work, keys))

    def _bind(self, work: Work, key: str, fallbacks: tuple[str, ...], stage: int, reason: str) -> RoutingRecord:
        row, task = self.catalog.rows[key], self.catalog.classes[work.task_class]
        flags: dict[ScopeFlag, bool | None] = {
            "must-stay": task.must_stay,
            "local": row.local,
            "free": row.allowance == "unlimited",
            "structural": task.structural,
        }
        return RoutingRecord(
            chosen_plugin_id=row.provider,
            model=row.model,
            effort=work.effort,
            agent_type_id=work.role,
            invocation_template="single-call" if row.local and work.role != "coordinator" else "tool-loop",
            scope_flags=tuple(flag for flag, holds in flags.items() if holds),
            stage=stage,
            validation_contract="independent" if task.must_stay else "schema" if row.local else "checks",
            continuity_mode="resumed" if work.resumed else "fresh",
            fallback_chain=fallbacks,
            reason=reason,
            task_class=work.task_class,
        )


def _among(rows: Set[str], keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(rows.__contains__, keys))


def _ahead(first: Iterable[str], keys: tuple[str, ...]) -> tuple[str, ...]:
    """`first`, then the other keys in their order."""
    head = tuple(first)
    return (*head, *filterfalse(set(head).__contains__, keys))
