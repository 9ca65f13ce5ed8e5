from routing_graph.testing import assign, call, close, submit

KEY = "sk-test-0123456789abcdefghij"
CHECK = "grep -q new notes.txt"
EDIT = call("write_file", path="notes.txt", content="new\n")


def shell(command):
    return call("run", command=command)


def delegate(goal="Update the notes.", **contract):
    return assign(goal, worker="executor", **contract)


def work(*calls, reply="All done."):
    """A planned request whose executor makes these calls."""
    return [delegate(), *calls, submit(), close(reply)]


def notes(cli):
    return (cli.project / "notes.txt").read_text()
