"""chat and run, in a real terminal."""

import json
import threading
import time

from routing_graph.testing import call, close, submit
from tests.cli.scripts import EDIT, delegate, notes, shell, work

PROMPT, APPROVAL, CTRL_C, CTRL_D = "\n> ", "instead: ", "\x03", "\x04"


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_approvals_questions_and_cost_at_the_prompt(cli, provider):
    provider.script(call("ask_user", question="Which file?"))
    provider.script(*work(shell("touch a \x1b[2J[b]"), shell("touch b"), shell("touch c"), shell("touch d")))
    chat = cli.in_terminal("chat")
    chat.answer(PROMPT, "\x1b[200~Update\rthe notes\x1b[201~")
    assert "| Which file?" in chat.answer("Your answer: ", "notes.txt")
    assert "| touch a \\x1b[2J[b]" in chat.answer(APPROVAL, "n")
    chat.answer(APPROVAL, "/cost")
    assert "coordinator" in chat.answer(APPROVAL, "y")
    chat.answer(APPROVAL, "e")
    chat.answer("Run this instead: ", "touch edited")
    chat.answer(APPROVAL, "Leave that one out")
    assert "All done." in chat.answer(PROMPT, "/quit")
    assert chat.wait() == 0 and b"\x1b[2J" not in chat.raw
    assert {path.name for path in cli.project.glob("[a-e]*")} == {"b", "edited"}
    assert "Update\\nthe notes" in provider.requests[0].text and "Leave that one out" in provider.requests[-2].text


def test_hold_release_and_mode(cli, provider):
    provider.script(EDIT, "I wrote it.", "Noted.")
    chat = cli.in_terminal("chat")
    chat.answer(PROMPT, "/hold nobody")
    assert "Choose from" in chat.answer(PROMPT, "/hold helper")
    chat.answer("helper> ", "Update the notes")
    assert "I wrote it." in chat.answer("helper> ", "/release")
    chat.answer(PROMPT, "/mode helper")
    chat.answer(PROMPT, "/etc/hosts is fine")
    assert "Noted." in chat.expect(PROMPT)
    chat.type(CTRL_D)
    assert (chat.wait(), notes(cli)) == (0, "new\n")
    assert "delegate_work" not in provider.requests[0].tools
    assert all(text in provider.requests[-1].text for text in ("held the helper", "mode is now helper", "/etc/hosts"))


def test_ctrl_c_lets_the_step_finish_and_nothing_runs_twice(cli, provider):
    provider.script(*work(shell("echo ran >> log; until [ -e go ]; do sleep 0.05; done")))
    run = cli.in_terminal("run", "Do it", "--allow-shell")
    until((cli.project / "log").exists)
    run.type(CTRL_C)
    run.expect("Pausing after this step")
    (cli.project / "go").touch()
    assert (run.wait(), len(provider.requests)) == (130, 2)
    assert cli(*run.text.split()[-2:]).out == "All done.\n"
    assert (cli.project / "log").read_text() == "ran\n" and "Done, with no output" in provider.requests[2].text


def test_a_second_ctrl_c_cuts_a_command_or_a_model_short(cli, provider):
    released = threading.Event()
    provider.script(
        delegate(), shell("echo ran >> log; sleep 600"), lambda _: released.wait(), submit(), close("Over.")
    )
    chat = cli.in_terminal("chat", "--allow-shell")
    line = "Do it"
    for started in ((cli.project / "log").exists, lambda: len(provider.requests) == 3):
        chat.answer(PROMPT, line)
        until(started)
        chat.type(CTRL_C)
        chat.expect("Pausing after this step")
        chat.type(CTRL_C)
        line = "/continue"
    assert "Paused" in chat.answer(PROMPT, line)
    assert "Over." in chat.answer(PROMPT, "/quit")
    released.set()
    assert (chat.wait(), (cli.project / "log").read_text()) == (0, "ran\n")
    assert "run uncertain" in chat.text and "Traceback" not in chat.text


def test_keys_pressed_early_approve_nothing(cli, provider):
    typed = threading.Event()
    provider.script(delegate(), lambda _: typed.wait() and shell("touch made"))
    run = cli.in_terminal("run", "Do it")
    run.expect("coordinator -> executor")
    run.type("y\r")
    typed.set()
    run.expect(APPROVAL)
    run.type(CTRL_C)
    assert run.wait() == 3 and "--approve" in run.text and not (cli.project / "made").exists()


def test_a_repository_s_file_is_asked_about_once(cli, provider):
    (cli.project / "routing.yaml").write_text('checks: {tests: "true \\e[2J"}')
    provider.script("Hello.", "Hello.")
    for answer, status in (("", 1), ("y", 0)):
        run = cli.in_terminal("run", "Hi")
        assert "run 'true \\x1b[2J' as a check" in run.answer("[y/N] ", answer)
        assert run.wait() == status
    assert cli("run", "Hi").status == 0


def test_a_chat_follows_what_another_process_did_to_its_worktree(cli, provider):
    provider.script(*work(shell("echo new > notes.txt")), "Hello.")
    chat = cli.in_terminal("chat", "--isolate")
    thread = chat.answer(PROMPT, "Update the notes").split()[1]
    chat.expect(APPROVAL)
    chat.type(CTRL_C)
    chat.expect("Paused")
    assert (cli("resume", thread, "--approve").status, notes(cli)) == (0, "new\n")
    chat.answer(PROMPT, "Hi")
    assert "Hello." in chat.answer(PROMPT, "/quit")
    assert chat.wait() == 0


def test_an_answer_is_refused_once_another_process_has_answered(cli, provider):
    provider.script(*work(shell("touch began; until [ -e go ]; do sleep 0.05; done"), shell("touch second")))
    first = cli.in_terminal("run", "Wait")
    first.expect(APPROVAL)
    thread = cli("threads", "--json").json[0]["thread"]
    late = cli.in_terminal("resume", thread)
    late.expect(APPROVAL)
    other = cli.in_terminal("resume", thread, "--approve")
    until((cli.project / "began").exists)
    first.type("n\r")
    assert first.wait() == 1 and "Another process is running" in first.text
    assert "Another process is running" in cli("resume", thread).error
    (cli.project / "go").touch()
    assert "uncertain" not in other.expect(APPROVAL)
    late.type("y\r")
    assert late.wait() == 1 and "answered elsewhere" in late.text
    assert not (cli.project / "second").exists()


def test_a_path_is_an_answer_and_commands_stay_out_of_the_json(cli, provider):
    provider.script(call("ask_user", question="Which folder?"), "Noted.")
    (out := cli.home / "out.json").touch()
    run = cli.in_terminal("run", "Tidy up", "--isolate", "--json", out=out)
    run.answer("Your answer: ", "/cost")
    assert "Tokens in" in run.answer("Your answer: ", "/diff")
    assert "Nothing has changed" in run.answer("Your answer: ", "/cots")
    assert "/release" in run.answer("Your answer: ", "/tmp")
    assert run.wait() == 0 and json.loads(out.read_text())["answer"] == "Noted."
    assert "answered: /tmp" in provider.requests[1].text
