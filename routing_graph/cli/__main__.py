from routing_graph.cli.app import main

main()
