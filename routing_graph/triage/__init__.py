"""Choose a route for a request without calling a model, and learn from how routes turned out."""

from routing_graph.triage.experience import Experience
from routing_graph.triage.features import Features
from routing_graph.triage.formula import formula
from routing_graph.triage.learned import LearnedScorer
from routing_graph.triage.record import Outcome, Record
from routing_graph.triage.verdict import ROUTES, Route, Scorer, Verdict, triage

__all__ = [
    "ROUTES",
    "Experience",
    "Features",
    "LearnedScorer",
    "Outcome",
    "Record",
    "Route",
    "Scorer",
    "Verdict",
    "formula",
    "triage",
]
