"""run and resume, with no terminal."""

import stat

import pytest

from routing_graph.config import PRESETS
from routing_graph.testing import call, close, submit
from tests.cli.provider import Failure
from tests.cli.scripts import CHECK, EDIT, KEY, delegate, notes, shell, work


def test_a_key_and_a_repository_are_enough(cli, provider):
    provider.script(delegate(checks=["check"]), call("read_file", path="notes.txt"), EDIT, submit(), close("All done."))
    done = cli.installed("run", "Update the notes", "--check", CHECK, OPENAI_API_KEY="", ANTHROPIC_API_KEY=f"{KEY}\n")
    assert (done.status, done.out, notes(cli)) == (0, "All done.\n", "new\n")
    lines = [line.split(maxsplit=1) for line in done.err.splitlines()]
    assert [rest for _, rest in lines[:6]] == [
        "coordinator -> executor: Update the notes.",
        "executor read_file notes.txt",
        "executor write_file notes.txt",
        "check check passed",
        "executor -> coordinator: completed. Done.",
        "accepted: The evidence holds.",
    ]
    spent = [float(usd.removeprefix("$")) for usd, _ in lines[:6]]
    assert spent == sorted(spent) and spent[0] > 0
    assert len(lines) == 8 and "5 model calls, 5,500 tokens" in done.err
    premium, middle, _ = PRESETS["anthropic"].models
    assert [request.body["model"] for request in provider.requests] == [premium, middle, middle, middle, premium]
    assert {request.key for request in provider.requests} == {KEY}
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cli.data, cli.data / "runs.db")] == [0o700, 0o600]


def test_a_command_waits_for_approval_from_a_later_process(cli, provider):
    provider.script(*work(shell("echo new > notes.txt")))
    paused = cli("run", "Update the notes", "--json")
    thread = paused.json["thread"]
    assert (paused.status, paused.json["status"], notes(cli)) == (3, "paused", "old\n")
    assert "| echo new > notes.txt" in paused.err and f"routing-graph resume {thread} --approve" in paused.err
    assert cli("resume", thread).status == 3
    done = cli("resume", thread, "--approve", "--json", "--db", f"sqlite:///{cli.data}/runs.db")
    assert (done.status, done.json["answer"], done.json["changed"]) == (0, "All done.", ["notes.txt"])
    assert notes(cli) == "new\n"
    assert "waits for no decision" in cli("resume", thread, "--approve").error


def test_a_rejected_command_never_runs_and_unaccepted_work_has_its_own_status(cli, provider):
    provider.script(delegate(), shell("rm notes.txt"), submit(outcome="blocked"), "I could not.")
    thread = cli("run", "Tidy up", "--json").json["thread"]
    done = cli("resume", thread, "--reject", "Keep that file")
    assert (done.status, notes(cli)) == (4, "old\n")
    assert "has not been accepted" in done.out and "Keep that file" in provider.requests[2].text


@pytest.mark.parametrize(
    ("option", "command", "status"),
    [
        (["--allow-shell"], "touch made; true", 0),
        (["--allow", "touch"], "touch made", 0),
        (["--allow", "touch"], "touch made; true", 3),
    ],
)
def test_options_allow_commands(cli, provider, option, command, status):
    provider.script(*work(shell(command)))
    assert cli("run", "Make it", *option).status == status
    assert (cli.project / "made").exists() == (status == 0)


def test_a_question_is_answered_by_its_number(cli, provider):
    provider.script(call("ask_user", question="Which colour?", options=["red", "blue"]), "Blue it is.")
    paused = cli("run", "-", "--json", stdin="Paint\nthe shed")
    assert paused.status == 3 and "| 2. blue" in paused.err and "Paint\\nthe shed" in provider.requests[0].text
    assert cli("resume", paused.json["thread"], "2").out == "Blue it is.\n"
    assert "answered: blue" in provider.requests[-1].text


def test_the_budget_pauses_and_can_be_raised(cli, provider):
    provider.script(*work(EDIT))
    paused = cli("run", "Update the notes", "--budget", "0.0001", "--json")
    assert (paused.status, paused.json["pause"]["kind"], len(provider.requests)) == (3, "budget", 1)
    assert cli("resume", paused.json["thread"], "--approve", "--budget", "1").status == 0


def test_the_fast_route_calls_no_coordinator(cli, provider):
    provider.script(EDIT, submit("Updated."))
    done = cli("run", "Update the notes", "--route", "fast", "--check", CHECK, "--json").json
    assert (done["answer"], done["completion"], done["route"]) == ("Updated.", "machine-validated", "fast")
    assert {request.body["model"] for request in provider.requests} == {PRESETS["openai"].models[2]}


def test_a_named_server_gets_no_other_key(cli, provider):
    provider.script("Hello.", "Hello.")
    options = ("--base-url", f"{provider.url}/named", "--model", "tiny:1b")
    done = cli("run", "Hi", *options)
    assert done.out == "Hello.\n" and "cost unknown" in done.err
    assert cli("run", "Hi", *options, "--api-key-env", "MINE", MINE="mine").status == 0
    sent = [(request.path, request.body["model"], request.key) for request in provider.requests]
    assert sent == [("/named/chat/completions", "tiny:1b", key) for key in ("unused", "mine")]


def test_keys_reach_neither_the_output_nor_the_database(cli, provider):
    (cli.project / "env.txt").write_text(f"key={KEY}")
    provider.script(delegate(), shell("env; cat env.txt"), Failure(401, f"Incorrect API key provided: {KEY}"))
    failed = cli("run", f"My key is {KEY}", "--allow-shell")
    assert failed.status == 1 and "Check the API key" in failed.err.splitlines()[-1]
    assert "Incorrect API key provided: [hidden: OPENAI_API_KEY]" in cli.stored()
    assert KEY not in failed.err + cli.stored() + provider.requests[-1].text

    provider.script(submit(), close("Recovered."))
    assert cli(*failed.err.split()[-2:]).out == "Recovered.\n"
    assert "hold a key" in cli("run", "Hi", "--check", f"echo {KEY}").error


def test_text_from_models_and_tools_stays_text(cli, provider):
    hostile = "[red]x[/bold] :smile: \x1b]0;title\x07\x9b2J\u202e\r"
    shown = r"[red]x[/bold] :smile: \x1b]0;title\x07\x9b2J\u202e\r"
    command = f"echo {hostile}\u200b\nRun it? y{' ' * 500}{chr(10) * 500}rm notes.txt"
    provider.script(
        delegate(hostile), call("read_file", path=hostile), shell(command), submit(hostile), close(hostile + ".")
    )
    paused = cli("run", hostile + ".", "--json", FORCE_COLOR="1")
    thread = paused.json["thread"]
    waiting = cli("show", thread)
    assert f"| echo {shown}\\u200b\n| Run it? y\n| [1000 blank characters]\n| rm notes.txt\n" in waiting.err
    done = cli("resume", thread, "--reject")
    assert shown in done.out
    for each in (paused, waiting, done, cli("show", thread), cli("show", thread, "--json"), cli("threads")):
        assert not {"\x1b]", "\x07", "\x9b", "\u202e", "\r", "😄"} & {
            text[at : at + size] for text in (each.out, each.err) for at in range(len(text)) for size in (1, 2)
        }


def test_a_larger_budget_takes_up_a_run_that_paused_at_the_old_one(cli, provider):
    provider.script(*work(EDIT))
    thread = cli("run", "Update the notes", "--budget", "0.001", "--json").json["thread"]
    assert (cli("resume", thread, "--budget", "0.002").status, len(provider.requests)) == (3, 1)
    assert (cli("resume", thread, "--budget", "1").status, notes(cli)) == (0, "new\n")


def test_a_check_whose_program_is_missing_is_refused_before_any_model_is_called(cli, provider):
    assert "pytets is not on PATH" in cli("run", "Update the notes", "--check", "pytets -q").error
    assert not provider.requests
    provider.script("Hello.")
    assert cli("run", "Hi", "--check", "cd . && true", "--check", "A=1 true", "--check", "./made-later").status == 0


def test_a_chat_ends_with_the_cost_of_all_its_requests(cli, provider):
    provider.otherwise = "Hello."
    assert "1 model call, 1,100 tokens for this request. In all: $0.0240, 2" in cli("chat", stdin="Hi\nHi again\n").err
    assert cli("prune", "--older-than", "0", "--yes").status == 0
    assert not list((cli.data / "locks").iterdir())
