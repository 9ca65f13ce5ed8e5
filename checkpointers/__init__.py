"""SQL persistence for any LangGraph graph."""
