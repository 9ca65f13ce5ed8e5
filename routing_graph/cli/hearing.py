"""What a person types, at the prompt or in the review page, as it may be stored."""

from routing_graph import journal as j
from routing_graph.cli.errors import CommandError
from routing_graph.cli.hiding import without_keys

MAX_MESSAGE = 1_000_000


def words(text: str) -> str:
    if not text.strip():
        raise CommandError("The request is empty. Say what you want done.")
    if len(text) > MAX_MESSAGE:
        raise CommandError(f"The request is over {MAX_MESSAGE:,} characters. Put it in a file and name that.")
    return without_keys(j.plain(text))


def answer(given: j.Data) -> tuple[j.Data, str]:
    """An answer to a pause, and those of its words that tell the models what to do."""
    if "decisions" not in given:
        return given, ""
    decisions = [_decision(each) for each in given["decisions"]]
    return {"decisions": decisions}, "\n".join(each["message"] for each in decisions if each["type"] == "respond")


def _decision(given: j.Data) -> j.Data:
    if without_keys(edited := str(given.get("edited_action"))) != edited:
        raise CommandError("That command holds a key or password, and would be stored. Use a variable.")
    return given | {"message": words(given["message"])} if given.get("message") else given
