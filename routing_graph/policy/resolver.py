"""The rules that bind work to a model. Pure: no clock, no environment, no I/O."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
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


class Resolver:
    def __init__(self, catalog: Catalog, primary: str | None, lanes: Mapping[Role, Lane]) -> None:
        self.catalog = catalog
        self.lanes = {role: lanes.get(role, Lane()) for role in ROLES.values()}
        heads = catalog.expand([primary] if primary else self.lanes["coordinator"].chain[:1])
        self.primary = next((key for key in heads if catalog.rows[key].usable), None)
        # Remembered per kind of work, so that a long chain is walked once.
        self._chain = lru_cache(maxsize=1024)(self._walk)

    def resolve(
        self, model: str | None, provider: str | None, effort: str | None, profile: str, task_class: str, resumed: bool
    ) -> RoutingRecord:
        if profile not in ROLES:
            raise PolicyError(unknown("profile", profile, ROLES))
        work = Work(ROLES[profile], self.catalog.task_class(task_class), effort, resumed)
        key, fallbacks, reason = self._chain(work, model, provider)
        return self._bind(work, key, fallbacks, 0, reason)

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

    def _walk(self, work: Work, model: str | None, provider: str | None) -> tuple[str, tuple[str, ...], str]:
        """The row to bind, its fallbacks and the reason."""
        keys, reason = self._candidates(work, model, provider)
        obstacles = {key: self._obstacle(work, key) for key in keys}
        chosen = next((key for key in keys if not obstacles[key]), None)
        if chosen is None:
            causes = "; ".join(f"{key} {obstacles[key]}" for key in keys[:5]) or "its chain is empty"
            raise PolicyError(
                f"No model can take {work.task_class} work as the {work.role}: {causes}. "
                f"Add one that can to the chain of the class or of the {work.role}."
            )
        if not self._takes_effort(work, chosen):
            efforts = ", ".join(self.catalog.rows[chosen].efforts or ())
            fix = f"Choose from: {efforts}." if efforts else "It takes none, so leave the effort out."
            raise PolicyError(f"{chosen} does not support effort {work.effort!r}. {fix}")
        position = keys.index(chosen)
        reason += "".join(f" {key} {obstacles[key]}." for key in keys[: min(position, 3)])
        return chosen, self._fit(work, keys[position + 1 :]), reason

    def _candidates(self, work: Work, model: str | None, provider: str | None) -> tuple[tuple[str, ...], str]:
        catalog, task, lane = self.catalog, self.catalog.classes[work.task_class], self.lanes[work.role]
        if task.must_stay:
            if self.primary is None:
                raise PolicyError(f"{work.task_class} work stays on the primary model. Set 'primary' in the registry.")
            return catalog.expand([self.primary, *lane.chain]), f"{work.task_class} must stay on the primary model."

        keys = catalog.expand(task.chain or lane.chain)
        reason = f"The chain of {work.task_class if task.chain else f'the {work.role}'}."
        if task.chain and task.free_eligible:
            keys = tuple(sorted(keys, key=lambda key: catalog.rows[key].allowance != "unlimited"))
            reason = f"The chain of {work.task_class}, unlimited allowances first."
        if model is not None:
            name = model if provider is None or model.startswith(f"{provider}:") else f"{provider}:{model}"
            return catalog.expand([*catalog.usable(name), *keys]), f"{name} was asked for."
        if provider is not None:
            if not (served := [key for key in keys if catalog.rows[key].provider == provider]):
                providers = dict.fromkeys(catalog.rows[key].provider for key in keys)
                raise PolicyError(unknown(f"provider for {work.task_class} work", provider, providers))
            return catalog.expand([*served, *keys]), f"Provider {provider} was asked for."
        return keys, reason

    def _obstacle(self, work: Work, key: str) -> str | None:
        """Why the row cannot take the work. Every binding passes through here."""
        row, task = self.catalog.rows.get(key), self.catalog.classes[work.task_class]
        if row is None:  # a saved record can outlive its rows
            return "is not in the registry"
        if not row.usable:
            return "is deprecated" if row.enabled else "is disabled"
        if task.must_stay:
            own_turn = (work.role, work.task_class) == ("coordinator", "orchestration")
            named = own_turn and any(key in self.catalog.keys(name) for name in self.lanes["coordinator"].chain)
            return None if key == self.primary or named else "is not the primary model"
        if missing := [need for need in task.needs if need not in row.capabilities]:
            return f"lacks {', '.join(missing)}"
        if work.resumed and task.structural and not row.deterministic:
            return "is nondeterministic, and structural work is being resumed"
        return None

    def _takes_effort(self, work: Work, key: str) -> bool:
        efforts = self.catalog.rows[key].efforts
        return work.effort is None or efforts is None or work.effort in efforts

    def _fit(self, work: Work, keys: Iterable[str]) -> tuple[str, ...]:
        return tuple(key for key in keys if not self._obstacle(work, key) and self._takes_effort(work, key))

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
