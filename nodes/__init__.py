"""One module per graph node. Nodes do the I/O; the rules live in `routing_graph`."""
