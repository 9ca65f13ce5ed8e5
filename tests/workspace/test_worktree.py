import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from routing_graph.workspace import ApplyConflict, WorkspaceError, Worktree
from tests.workspace.helpers import call, contents, git, repository, write

LINES = "".join(f"{n}\n" for n in range(20))


@pytest.fixture
def repo(tmp_path):
    files = {"a": LINES, "b": "b\n", "app/c": "c\n", "image": b"\0\1", ".gitignore": "*.log\n", "tracked.log": "1"}
    return repository(tmp_path / "my repo", files)


def isolate(root):
    return Worktree.create(root, root.parent / "scratch")


def test_only_the_runs_changes_reach_the_working_tree(repo):
    write(repo, {"b": "staged\n"})
    git(repo, "add", "b")
    write(repo, {"b": "unstaged\n", "untracked": "mine\n"})
    (repo / "app/c").unlink()
    before, index, refs = contents(repo), (repo / ".git/index").read_bytes(), git(repo, "for-each-ref")

    worktree = isolate(repo)
    assert contents(worktree.root) == {name: state for name, state in before.items() if name != "app"}
    assert worktree.diff() == ""
    write(
        worktree.root, {"untracked": "mine\nmore\n", "image": b"\0\xff", "n/é w": "new", "x.log": "", "tracked.log": ""}
    )
    (worktree.root / "a").unlink()
    (worktree.root / "n/é w").chmod(0o755)
    (worktree.root / "link").symlink_to("b")
    assert "+more" in worktree.diff() and "unstaged" not in worktree.diff()
    assert contents(repo) == before
    assert worktree.left_out() == ["x.log"]

    assert worktree.apply() == ["a", "image", "link", "n/é w", "tracked.log", "untracked"]
    expected = contents(worktree.root) | {"app": before["app"]}
    del expected["x.log"]
    assert contents(repo) == expected
    worktree.discard()
    worktree.discard()
    assert not worktree.path.exists() and len(git(repo, "worktree", "list").splitlines()) == 1
    assert (repo / ".git/index").read_bytes() == index and git(repo, "for-each-ref") == refs


def test_applying_again_brings_only_what_is_new(repo):
    worktree = isolate(repo)
    write(worktree.root, {"b": "run\n"})
    worktree.apply()
    write(repo, {"b": "the user again\n"})
    assert worktree.apply() == []
    write(worktree.root, {"later": ""})
    assert worktree.apply() == ["later"] and (repo / "b").read_text() == "the user again\n"


def test_edits_made_meanwhile_are_merged(repo):
    worktree = isolate(repo)
    write(worktree.root, {"a": "run\n" + LINES, "b": "same\n"})
    write(repo, {"a": LINES + "user\n", "b": "same\n"})
    (repo / "a").chmod(0o700)
    worktree.apply()
    assert contents(repo)["a"] == (0o100700, f"run\n{LINES}user\n".encode())


@pytest.mark.parametrize(
    ("run", "user"),
    [
        ("echo run > b", "echo user > b"),
        ("echo run > b", "rm b"),
        ("rm b", "echo user > b"),
        ("echo run > new", "echo user > new"),
        ("echo run >> image", "echo user >> image"),
        ("echo run > new", "mkdir new; touch new/x"),
        ("mkdir new; touch new/x", "echo user > new"),
        ("mkdir new; touch new/x", "ln -s app new"),
    ],
)
def test_a_conflict_applies_nothing_and_loses_nothing(repo, run, user):
    worktree = isolate(repo)
    subprocess.run(f"echo fine > a; rm -r app; mkdir d; touch d/e; {run}", shell=True, cwd=worktree.root, check=True)
    subprocess.run(user, shell=True, cwd=repo, check=True)
    before = contents(repo), contents(worktree.root)
    with pytest.raises(ApplyConflict, match="Nothing was applied") as raised:
        worktree.apply()
    assert len(raised.value.paths) == 1 and (contents(repo), contents(worktree.root)) == before


def test_a_failure_midway_is_rolled_back(repo, monkeypatch):
    worktree, before, replace = isolate(repo), contents(repo), Path.replace
    write(worktree.root, {"a": "1", "b": "2", "z/z": "3"})

    def failing(source, target):
        if target.name == "z":
            raise OSError(28, "No space left on device")
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(WorkspaceError, match="No space"):
        patch.setattr(Path, "replace", failing)
        worktree.apply()
    assert contents(repo) == before
    assert worktree.apply() == ["a", "b", "z/z"]


def test_files_folders_and_links_can_swap(repo):
    write(repo, {"lib/x": "x"})
    worktree = isolate(repo)
    command = "rm -r app b lib; echo f > app; mkdir b; echo g > b/x; ln -s b lib"
    subprocess.run(command, shell=True, cwd=worktree.root, check=True)
    worktree.apply()
    assert contents(repo) == contents(worktree.root)


def test_a_subfolder_is_reopened_in_a_new_process(repo):
    worktree = Worktree.create(repo / "app", repo / ".scratch")
    assert git(repo, "status", "--porcelain") == ""
    assert call(worktree.root, "run", command="echo run > c").artifact == {"changed_paths": ["c"]}
    script = "import sys; from routing_graph.workspace import Worktree; Worktree(sys.argv[1]).apply()"
    subprocess.run([sys.executable, "-c", script, worktree.path], check=True)
    assert (repo / "app/c").read_text() == "run\n"
    assert Worktree(worktree.root).source == repo / "app"
    worktree.discard()
    for use in (lambda: Worktree(worktree.path), worktree.apply):
        with pytest.raises(WorkspaceError, match="discarded"):
            use()


@pytest.mark.parametrize("files", [{}, {"draft": "1"}])
def test_a_repository_with_no_commits(tmp_path, files):
    write(repo := repository(tmp_path / "repo"), files)
    worktree = isolate(repo)
    assert worktree.diff() == ""
    write(worktree.root, {"new": "2"})
    assert worktree.apply() == ["new"] and contents(repo) == contents(worktree.root)
    assert git(repo, "for-each-ref") == ""


def test_what_the_run_commits_is_applied_uncommitted(repo):
    worktree = isolate(repo)
    write(worktree.root, {"b": "run\n"})
    git(worktree.root, "commit", "-qam", "Work")
    worktree.apply()
    assert git(repo, "status", "--porcelain") == " M b\n"


def test_line_ending_rules_change_no_byte(repo):
    git(repo, "config", "core.autocrlf", "true")
    write(repo, {".gitattributes": "* text=auto\n*.bat eol=crlf\n", "dos": "1\r\n", "unix.bat": "1\n"})
    worktree = isolate(repo)
    write(worktree.root, {"dos": "1\r\n2\r\n", "unix.bat": "1\n2\n"})
    assert worktree.apply() == ["dos", "unix.bat"] and contents(repo) == contents(worktree.root)


def test_submodules_and_nested_repositories_are_plain_files(repo):
    repository(repo / "module", {"m": "1"})
    git(repo, "add", "module")
    git(repo, "commit", "-qm", "Add a submodule")
    repository(repo / "nested", {"n": "1"})
    worktree = isolate(repo)
    assert call(worktree.root, "list_files", path="module").text == "module/m"
    write(worktree.root, {"module/m": "2", "module/new": "2", "nested/n": "2"})
    write(repository(worktree.root / "made"), {"x": "2"})
    assert worktree.apply() == ["made/x", "module/m", "module/new", "nested/n"]


def test_the_source_may_be_a_linked_worktree(repo):
    git(repo, "worktree", "add", "-q", "../linked")
    worktree = isolate(repo.parent / "linked")
    write(worktree.root, {"b": "run\n"})
    worktree.apply()
    assert (repo.parent / "linked/b").read_text() == "run\n" and (repo / "b").read_text() == "b\n"


def test_a_repository_that_hashes_with_sha256(tmp_path):
    git(tmp_path, "init", "-q", "--object-format=sha256", "repo")
    worktree = isolate(repo := repository(tmp_path / "repo", {"a": "1"}))
    write(worktree.root, {"a": "2"})
    assert worktree.apply() == ["a"] and (repo / "a").read_text() == "2"


def test_discard_outlives_the_repository(repo):
    worktree = isolate(repo)
    shutil.rmtree(repo)
    worktree.discard()
    assert not worktree.path.exists()


def test_outside_git(tmp_path):
    with pytest.raises(WorkspaceError, match="git init"):
        Worktree.create(tmp_path, tmp_path / "scratch")
    assert not list(tmp_path.iterdir())
