"""A local page for pending decisions, lineage and cost. It needs the `review` extra."""
