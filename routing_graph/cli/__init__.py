"""The `routing-graph` command."""
