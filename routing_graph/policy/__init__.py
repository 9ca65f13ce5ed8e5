"""Which model does a piece of work: the registry and its pure resolver. Needs no graph and no LangChain."""

from routing_graph.policy.errors import PolicyError
from routing_graph.policy.model_names import same_model
from routing_graph.policy.record import RoutingRecord
from routing_graph.policy.registry import Registry, load_registry, user_registry_path
from routing_graph.policy.schema import Lane, Model, Offer, Role, Row, TaskClass
from routing_graph.policy.yaml_files import ConfigError, Nested, Section, load_yaml

__all__ = [
    "ConfigError",
    "Lane",
    "Model",
    "Nested",
    "Offer",
    "PolicyError",
    "Registry",
    "Role",
    "RoutingRecord",
    "Row",
    "Section",
    "TaskClass",
    "load_registry",
    "load_yaml",
    "same_model",
    "user_registry_path",
]
