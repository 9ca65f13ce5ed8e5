"""The thread page as one file, with nothing left out, no script and no controls."""

from routing_graph.checkpointers import SQLSaver
from routing_graph.review.rendering import render
from routing_graph.review.thread import read_thread


def thread_html(saver: SQLSaver, thread_id: str) -> str:
    """Raises `LookupError` if there is no such thread."""
    thread = read_thread(saver, thread_id)
    status = thread.position.status
    return render("thread", thread=thread, live=False, whole=True, status=status, failure="", effects={})
