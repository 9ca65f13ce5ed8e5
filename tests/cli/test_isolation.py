import shutil
import sys
from pathlib import Path

from routing_graph.testing import call, close, submit
from tests.cli.scripts import CHECK, EDIT, delegate, notes, shell, work
from tests.workspace.helpers import git, write

RISKY = "Delete the production database"


def worktrees(cli):
    return git(cli.project, "worktree", "list").count("\n") - 1


def test_a_follow_up_to_a_risky_request_is_isolated_until_accepted(cli, provider):
    (cli.project / "mine.txt").write_text("uncommitted")
    seen = []
    provider.script("Are you sure?", delegate(), call("read_file", path="mine.txt"), EDIT, submit())
    provider.script(lambda _: seen.append(notes(cli)) or close())
    asked = cli("run", RISKY, "--check", CHECK, "--json")
    assert (asked.status, worktrees(cli)) == (0, 0)
    done = cli("resume", asked.json["thread"], "yes, do it", "--json")
    assert (done.status, done.json["applied"], seen, notes(cli)) == (0, ["notes.txt"], ["old\n"], "new\n")
    assert "uncommitted" in provider.requests[3].text
    assert (worktrees(cli), git(cli.project, "status", "--short")) == (0, " M notes.txt\n?? mine.txt\n")


def test_accepting_later_work_does_not_apply_cancelled_work(cli, provider):
    provider.script(delegate(), EDIT, submit(), close(outcome="cancelled", reason="Wrong."))
    cancelled = cli("run", "Update the notes", "--isolate", "--json")
    thread = cancelled.json["thread"]
    provider.script(*work(call("write_file", path="other.txt", content="x")))
    assert (cancelled.status, cli("resume", thread, "Add another file").status, notes(cli)) == (4, 4, "old\n")
    assert "+new" in cli("resume", thread, "--diff", OPENAI_API_KEY="").out
    assert cli("prune", thread, "--yes", "--json").json == {"deleted": [], "kept": [thread]}
    assert cli("resume", thread, "--apply").status == 0
    assert (notes(cli), worktrees(cli)) == ("new\n", 0)


def test_ignored_files_are_named_and_kept_until_discarded(cli, provider):
    provider.script(*work(EDIT, shell("mkdir dist __pycache__; touch dist/app __pycache__/x")))
    done = cli("run", "Build it", "--isolate", "--allow-shell", "--json")
    assert "because git ignores them: dist/." in done.err and notes(cli) == "new\n"
    assert Path(done.json["worktree"], "dist/app").exists()
    assert "__pycache__/, dist/" in cli("resume", done.json["thread"], "--discard").err
    assert worktrees(cli) == 0


def test_a_conflict_keeps_both_sides(cli, provider):
    provider.script(delegate(), EDIT, submit(), lambda _: (cli.project / "notes.txt").write_text("mine\n") and close())
    done = cli("run", "Update the notes", "--isolate", "--json")
    assert (done.status, notes(cli), Path(done.json["worktree"], "notes.txt").read_text()) == (4, "mine\n", "new\n")
    assert "both changed notes.txt" in done.err


def test_unfinished_work_stays_isolated_after_a_discard(cli, provider):
    provider.script(delegate(), shell("echo new > notes.txt"), submit(), close(outcome="cancelled", reason="Wrong."))
    thread = cli("run", RISKY, "--json").json["thread"]
    assert cli("resume", thread, "--discard").status == 0
    assert (cli("resume", thread, "--approve").status, notes(cli)) == (4, "old\n")


def test_a_risky_request_outside_git_needs_a_say(cli, provider):
    shutil.rmtree(cli.project / ".git")
    assert "--no-isolate" in cli("run", RISKY).error
    provider.script("No.")
    assert cli("run", RISKY, "--no-isolate").out == "No.\n"


def test_checks_run_on_the_copy_and_not_on_an_installed_original(cli, provider):
    write(cli.project, {"pyproject.toml": "", "src/app.py": "", "dist/check": ""})
    assert "its full path" in cli("run", RISKY, "--check", "dist/check -q").error
    assert worktrees(cli) == 0
    provider.script(
        delegate(), call("write_file", path="src/app.py", content="broken("), submit(), close(), "It fails."
    )
    done = cli("run", RISKY, "--check", f"{sys.executable} -c 'import app'", PYTHONPATH=str(cli.project / "src"))
    assert (done.status, (cli.project / "src/app.py").read_text()) == (4, "")


def test_the_coordinator_s_own_writes_are_applied_only_once_checks_pass(cli, provider):
    for checks, status, text in (((), 4, "old\n"), (("--check", CHECK), 0, "new\n")):
        provider.script(EDIT, "Written.")
        done = cli("run", "Update the notes", "--isolate", "--helper", "openai:gpt-6-luna", *checks)
        assert (done.status, notes(cli)) == (status, text)


def test_a_kept_worktree_is_not_left_behind_by_an_option_or_a_move(cli, provider):
    provider.script(delegate(), EDIT, submit(), close(outcome="cancelled", reason="Wrong."))
    thread = cli("run", "Update the notes", "--isolate", "--json").json["thread"]
    for options in (["--no-isolate"], ["-C", cli.home]):
        assert "--apply or --discard" in cli("resume", thread, "Try again", *options).error
    cli.project = cli.project.rename(cli.home / "moved")
    assert "project is gone. Put it back, or copy the work from" in cli("resume", thread, "--apply").error
    assert cli("resume", thread, "--discard").status == 0
    provider.script(*work(EDIT))
    assert (cli("resume", thread, "Try again", "-C", ".", "--no-isolate").status, notes(cli)) == (0, "new\n")


def test_discarded_changes_are_not_reported_as_made(cli, provider):
    provider.script(*work(EDIT, shell("true")))
    thread = cli("run", "Update the notes", "--isolate", "--json").json["thread"]
    assert cli("resume", thread, "--discard").status == 0
    assert "notes.txt" not in cli("resume", thread, "--approve").err and notes(cli) == "old\n"
