import re
import time

import httpx

from tests.cli.conftest import cli, provider  # noqa: F401
from tests.cli.scripts import KEY, notes, shell, work
from tests.review.site import Page


def test_an_isolated_run_of_the_command_line_is_approved_on_the_page_and_applied(cli, provider):  # noqa: F811
    provider.script(*work(shell("echo new > notes.txt")))
    thread = cli("run", "Update the notes", "--isolate", "--json").json["thread"]
    terminal = cli.in_terminal("review")
    terminal.expect("http://")
    terminal.expect("\n")
    home = re.search(r"(http://[^/]+)/\S+", terminal.text)
    with httpx.Client(base_url=home[0], headers={"Origin": home[1]}, trust_env=False, timeout=60) as client:
        inbox = Page(client.get("").text)
        assert "echo new > notes.txt" in inbox.text and notes(cli) == "old\n"
        assert client.post(f"answer?id={thread}", data=inbox.hidden | {"0.type": "approve"}).status_code == 202
        while client.get(f"version?id={thread}").text.startswith("True"):
            time.sleep(0.05)
        page = client.get(f"thread?id={thread}").text
    assert notes(cli) == "new\n", Page(page).text
    assert "All done." in page and KEY not in page
    terminal.type("\x03")
    assert terminal.wait() == 0
    assert cli("show", thread, "--html", "run.html").status == 0
    assert "All done." in (cli.project / "run.html").read_text(encoding="utf-8")
