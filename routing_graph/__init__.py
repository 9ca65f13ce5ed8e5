"""A LangGraph graph in which a premium model plans and judges while cheap models do the tool work."""
