import re
import shutil
import time

import httpx
import pytest

from routing_graph.testing import call, close, submit
from tests.cli.conftest import cli, provider  # noqa: F401
from tests.cli.provider import Failure
from tests.cli.scripts import EDIT, KEY, delegate, notes, shell, work
from tests.cli.test_terminal import until
from tests.review.site import Page

APPROVE = {"0.type": "approve"}
RISKY = {"0.type": "respond", "0.message": f"Delete the production database, with {KEY}"}


class Reviewer:
    def __init__(self, user):
        self.terminal = user.in_terminal("review")
        self.terminal.expect("http://")
        self.terminal.expect("\n")
        home = re.search(r"(http://[^/]+)/\S+", self.terminal.text)
        self.client = httpx.Client(base_url=home[0], headers={"Origin": home[1]}, trust_env=False, timeout=60)

    def page(self, thread):
        return Page(self.client.get(f"thread?id={thread}").text)

    def send(self, thread, form, address="answer"):
        response = self.client.post(f"{address}?id={thread}", data=self.page(thread).hidden | form)
        while self.client.get(f"version?id={thread}").text.startswith("True"):
            time.sleep(0.05)
        return response


@pytest.fixture
def reviewer(cli):  # noqa: F811
    reviewer = Reviewer(cli)
    with reviewer.client:
        yield reviewer
    reviewer.terminal.type("\x03")
    assert reviewer.terminal.wait() == 0
    assert "Traceback" not in reviewer.terminal.text


def start(user, *options):
    return user("run", "Update the notes", "--json", *options).json["thread"]


def test_an_isolated_run_is_approved_on_the_page_and_applied(cli, provider, reviewer):  # noqa: F811
    provider.script(*work(shell("echo new > notes.txt")))
    thread = start(cli, "--isolate")
    assert "echo new > notes.txt" in reviewer.client.get("").text.replace("&gt;", ">") and notes(cli) == "old\n"
    assert reviewer.send(thread, APPROVE).status_code == 202
    assert notes(cli) == "new\n" and "All done." in reviewer.page(thread).text
    assert cli("show", thread, "--html", "run.html").status == 0
    assert "All done." in (cli.project / "run.html").read_text(encoding="utf-8")


def test_typed_words_are_triaged_and_lose_their_keys(cli, provider, reviewer):  # noqa: F811
    provider.script(call("ask_user", question="What?"), delegate(), EDIT, submit())
    provider.script(close(outcome="cancelled", reason="Wrong."))
    thread = start(cli)
    assert reviewer.send(thread, RISKY).status_code == 202
    assert notes(cli) == "old\n" and f"routing-graph resume {thread} --diff" in reviewer.page(thread).text
    assert "[hidden: OPENAI_API_KEY]" in provider.requests[1].text and KEY not in cli.stored()


def test_risky_words_outside_git_are_refused_and_the_question_stands(cli, provider, reviewer):  # noqa: F811
    shutil.rmtree(cli.project / ".git")
    provider.script(call("ask_user", question="What?"), "Hello.")
    thread = start(cli)
    assert "--no-isolate" in reviewer.send(thread, RISKY).text
    assert reviewer.send(thread, RISKY | {"0.message": "Say hello"}).status_code == 202


def test_a_provider_s_failure_is_one_line_on_the_page(cli, provider, reviewer):  # noqa: F811
    provider.script(delegate(), shell("true"), Failure(401, f"Bad key {KEY}"))
    reviewer.send(thread := start(cli), APPROVE)
    assert "Bad key [hidden: OPENAI_API_KEY]. Check the API key." in reviewer.page(thread).text


def test_the_page_cannot_take_over_a_command_that_is_running(cli, provider, reviewer):  # noqa: F811
    provider.script(*work(shell("touch began; until [ -e go ]; do sleep 0.05; done")))
    running = cli.in_terminal("run", "Wait", "--allow-shell")
    until((cli.project / "began").exists)
    thread = cli("threads", "--json").json[0]["thread"]
    assert "Another process is running" in reviewer.send(thread, {"continue": "1"}, "steer").text
    (cli.project / "go").touch()
    assert running.wait() == 0 and "uncertain" not in running.text
