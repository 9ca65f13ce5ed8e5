import asyncio
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from routing_graph.workspace import Workspace
from tests.workspace.helpers import call, contents, git, repository, tool_call, write

SLEEPER = "sleep 60 & echo $! > pid.tmp; mv pid.tmp pid; wait"


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(folder):
    try:
        os.kill(int((folder / "pid").read_text()), 0)
    except ProcessLookupError:
        return True
    return False


def test_a_non_zero_exit_is_an_error_with_its_output_and_changes(tmp_path):
    result = call(tmp_path, "run", command="echo out; echo err >&2; touch made; exit 3")
    assert (result.status, result.text, result.tool_call_id) == ("error", "out\nerr\nExit status 3.", "call-1")
    assert result.artifact == {"changed_paths": ["made"]}


async def test_run_works_asynchronously_and_reads_no_input(tmp_path):
    tool, request = tool_call(Workspace(tmp_path), "run", command=r"cat; printf 'a\377\0'")
    result = await tool.ainvoke(request)
    assert (result.status, result.text, result.artifact) == ("success", "a\ufffd\ufffd", {"changed_paths": []})


def test_a_check_passes_on_status_zero(tmp_path):
    check = Workspace(tmp_path).check("built", "ls built")
    assert not check.run().passed and "built" in check.run().output
    write(tmp_path, {"built": ""})
    assert check.run().passed


def test_the_time_limit_ends_a_command_that_ignores_signals(tmp_path):
    result = call(Workspace(tmp_path, timeout=1), "run", command=f"trap '' TERM; echo started; {SLEEPER}")
    assert result.status == "error" and result.text == "started\nTimed out after 1 seconds."
    assert gone(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can adopt a detached process")
@pytest.mark.parametrize("start", ["", "nohup", "setsid"])
def test_no_child_is_left_behind(tmp_path, start):
    command = f"({start} sh -c 'echo $$ > pid; exec sleep 60' &); until [ -s pid ]; do sleep 0.01; done"
    assert call(tmp_path, "run", command=command).status == "success"
    assert gone(tmp_path)


def test_stop_ends_running_commands_only(tmp_path):
    workspace = Workspace(tmp_path)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(call, workspace, "run", command=SLEEPER)
        eventually((tmp_path / "pid").exists)
        workspace.stop()
        assert running.result().status == "error" and "Stopped" in running.result().text
    assert gone(tmp_path)
    assert call(workspace, "run", command="true").status == "success"


async def test_cancelling_the_task_ends_the_command(tmp_path):
    tool, request = tool_call(Workspace(tmp_path), "run", command=SLEEPER)
    task = asyncio.create_task(tool.ainvoke(request))
    await asyncio.to_thread(eventually, (tmp_path / "pid").exists)
    task.cancel()
    await asyncio.to_thread(eventually, lambda: gone(tmp_path))
    assert task.cancelled()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_command_ends_with_its_caller(tmp_path, how):
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from routing_graph.workspace import Workspace; Workspace().check('c', {SLEEPER!r}).run()"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.DEVNULL) as caller:
        eventually((tmp_path / "pid").exists)
        caller.send_signal(how)
    eventually(lambda: gone(tmp_path))


def test_output_and_memory_are_bounded(tmp_path):
    workspace = Workspace(tmp_path)
    tracemalloc.start()
    text = call(workspace, "run", command="echo first; yes | head -c 50000000; echo last").text
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text.startswith("first") and text.endswith("last") and "left out" in text
    assert len(text) < 31_000 and peak < 5_000_000


def test_secrets_are_not_inherited(tmp_path, monkeypatch):
    names = "OPENAI_API_KEY ANTHROPIC_AUTH_TOKEN AWS_SECRET_ACCESS_KEY HF_TOKEN PGPASSWORD DATABASE_URL my_key ODD"
    hidden = dict.fromkeys(names.split(), "made-up") | {"STORE": "postgresql+psycopg://made-up/db"}
    kept = {"TOKENIZERS_PARALLELISM": "kept", "KEYBOARD": "kept", "DOCS_URL": "https://example.invalid/kept"}
    for name, value in (hidden | kept).items():
        monkeypatch.setenv(name, value)
    workspace = Workspace(tmp_path, env={"TEST_TOKEN": "given"}, hide_env=["ODD"])
    command = "echo " + " ".join(f"${name}" for name in [*hidden, *kept, "TEST_TOKEN"])
    expected = " ".join([*kept.values(), "given"])
    assert call(workspace, "run", command=command).text == expected == workspace.check("c", command).run().output


def test_a_secret_that_is_also_in_a_file_is_masked_and_never_overwritten(tmp_path, monkeypatch):
    values = {"A_API_KEY": "made-up-0123456789", "STORE": "mysql://me:made-up@db/x", "PGPASSWORD": "postgres"}
    values |= {"SSH_KEY": "/etc/keys/the-public-one", "DATABASE_URL": "sqlite:///app-data.db"}
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    write(tmp_path, {".env": "\n".join(values.values())})
    workspace, before = Workspace(tmp_path), contents(tmp_path)
    shown = "[hidden: A_API_KEY]\n[hidden: STORE]\npostgres\n/etc/keys/the-public-one\nsqlite:///app-data.db"
    assert call(workspace, "read_file", path=".env").text == call(workspace, "run", command="cat .env").text == shown
    assert workspace.check("c", "cat .env").run().output == shown
    assert call(workspace, "search", pattern="0123").text == ".env:1:[hidden: A_API_KEY]"
    assert call(workspace, "write_file", path=".env", content=shown).status == "error"
    assert contents(tmp_path) == before
    assert call(workspace, "edit_file", path=".env", old_text="app-data", new_text="x").status == "success"


@pytest.mark.parametrize("in_git", [True, False])
def test_changed_paths(tmp_path, in_git):
    names = ["edited", "deleted", "moved", "dirty", "untouched-dirty", "clean"]
    files = {f"app/{name}": "1" for name in names} | {".gitignore": "__pycache__\n"}
    repository(tmp_path, files) if in_git else write(tmp_path, files)
    write(tmp_path, {"app/dirty": "2", "app/untouched-dirty": "2", "app/untracked": "2"})
    command = (
        "echo > edited; rm deleted untracked; mv moved 'né w'; printf 3 > dirty; mkdir -p a/b __pycache__;"
        "touch a/b/c __pycache__/x ../outside"
    )
    changed = call(tmp_path / "app", "run", command=command).artifact["changed_paths"]
    assert changed == ["a/b/c", "deleted", "dirty", "edited", "moved", "né w", "untracked"]


@pytest.mark.parametrize("files", [{"old": "1"}, None])
def test_changed_paths_sees_through_a_commit(tmp_path, files):
    command = "echo > new && git add new && git -c user.name=T -c user.email=t@example.invalid commit -qm x"
    result = call(repository(tmp_path, files), "run", command=command)
    assert (result.status, result.artifact) == ("success", {"changed_paths": ["new"]})


def test_changed_paths_looks_into_nested_repositories(tmp_path):
    repository(repository(tmp_path, {"a": ""}) / "inner", {"b": "", "c": ""})
    assert call(tmp_path, "run", command="echo > inner/b").artifact == {"changed_paths": ["inner/b"]}


def test_the_users_changes_are_guarded(tmp_path):
    repository(tmp_path, {"app/a": "1", "notes": "1"})
    write(tmp_path, {"notes": "the user's, outside the root"})
    workspace, before, index = Workspace(tmp_path / "app"), contents(tmp_path), (tmp_path / ".git/index").read_bytes()
    for command in [
        "git reset --hard",
        "git checkout -- ..",
        "git restore ..",
        "git stash",
        "git clean -fd",
        "git add -A",
        "git commit -am 'list'",
        "true && git -C .. -c a.b=c add .",
        "ls\nX=1 /usr/bin/git stash push -m list",
        "bash -c 'cd ..; git reset --hard'",
        "(git \\\n add ..)",
        "git switch -f main",
        "git diff | git apply -R",
        "git merge --abort",
        "sh -c 'git stash\nls'",
        "# don't keep it\ngit stash\n# it's fine",
    ]:
        result = call(workspace, "run", command=command)
        assert result.status == "error" and "notes" in result.text and result.text.startswith("Not run"), command
    for command in ["git status", "git diff --stat", "git stash list", "git log --grep add", "echo 'git add' git add"]:
        assert call(workspace, "run", command=command).status == "success", command
    assert contents(tmp_path) == before
    assert git(tmp_path, "diff", "--cached") == "" and (tmp_path / ".git/index").read_bytes() == index


def test_a_run_may_revert_its_own_changes_until_the_user_makes_one(tmp_path):
    workspace = Workspace(repository(tmp_path, {"a": "1", "b": "1"}))
    call(workspace, "write_file", path="a", content="2")
    assert call(workspace, "run", command="git checkout -- a").artifact == {"changed_paths": ["a"]}
    write(tmp_path, {"b": "the user's"})
    assert call(workspace, "run", command="git reset --hard").text.startswith("Not run")


def test_the_users_stash_is_guarded(tmp_path):
    write(repository(tmp_path, {"a": "1"}), {"a": "2"})
    git(tmp_path, "stash")
    assert "their stash" in call(tmp_path, "run", command="git stash drop").text
