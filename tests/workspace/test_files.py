import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langchain_core.utils.function_calling import convert_to_openai_tool

from routing_graph.effects import effects_of
from routing_graph.workspace import Workspace, WorkspaceError, files, reading
from tests.workspace.helpers import call, contents, repository, write


def test_tools_declare_their_effects(tmp_path):
    workspace = Workspace(tmp_path)
    effects = {tool.name: effects_of(tool) for tool in workspace.tools}
    assert list(effects) == ["list_files", "search", "read_file", "write_file", "edit_file", "run"]
    assert [name for name in effects if not effects[name].writes] == [tool.name for tool in workspace.read_tools]
    assert [effect.paths for effect in effects.values()] == [("path",)] * 5 + [()]
    assert {effect.root for effect in effects.values()} == {str(tmp_path)}
    assert list(convert_to_openai_tool(workspace.tools[-1])["function"]["parameters"]["properties"]) == ["command"]


def test_the_root_must_be_a_folder(tmp_path):
    with pytest.raises(WorkspaceError, match="not a folder"):
        Workspace(tmp_path / "missing")


@pytest.mark.parametrize(
    "path", ["../out/a", "{out}/a", "link", "folder/a", "folder/../out/a", "dangling", "loop/../link", "../in-2/a"]
)
def test_no_tool_leaves_the_root(tmp_path, path):
    write(tmp_path, {"out/a": "private", "in-2/a": "private", "in/b": ""})
    for name, target in {"link": "../out/a", "folder": "../out", "dangling": "../out/new", "loop": "loop"}.items():
        (tmp_path / "in" / name).symlink_to(target)
    before, path, workspace = contents(tmp_path), path.format(out=tmp_path / "out"), Workspace(tmp_path / "in")
    for name, arguments in {
        "list_files": {},
        "read_file": {},
        "search": {"pattern": "."},
        "write_file": {"content": "x"},
        "edit_file": {"old_text": "private", "new_text": "x"},
    }.items():
        result = call(workspace, name, path=path, **arguments)
        assert result.status == "error" and "outside the workspace" in result.text
    assert "private" not in call(workspace, "search", pattern="private").text
    assert contents(tmp_path) == before


def test_links_and_absolute_paths_inside_the_root_work(tmp_path):
    write(tmp_path, {"real": "one"})
    (tmp_path / "link").symlink_to("real")
    call(tmp_path, "edit_file", path=str(tmp_path / "link"), old_text="one", new_text="two")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "two"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\n", "\nb", "\nc", b"a\r\nc\r\n"),
        (b"a\rb\r", "a\nb", "b\na", b"b\ra\r"),
        (b"a\nb\n", "a\r\n", "x\r\n", b"x\nb\n"),
        (b"a\r\nb\nc\nd\n", "a\nb\n", "a\nx\n", b"a\r\nx\nc\nd\n"),
        (b"\xef\xbb\xbfa\n", "a", "é", b"\xef\xbb\xbf\xc3\xa9\n"),
        (b"caf\xe9 = 1\n", "1", "2", b"caf\xe9 = 2\n"),
        (b"a.*", ".*", r"\1\n", rb"a\1\n"),
    ],
)
def test_an_edit_keeps_everything_else(tmp_path, before, old, new, after):
    write(tmp_path, {"f": before})
    (tmp_path / "f").chmod(0o750)
    assert call(tmp_path, "edit_file", path="f", old_text=old, new_text=new).status == "success"
    assert contents(tmp_path) == {"f": (0o100750, after)}


def test_writing_back_what_was_read_changes_nothing(tmp_path):
    write(tmp_path, {"f": (data := "\ufeffé\r\nb\nc\r\nd".encode())})
    text = call(tmp_path, "read_file", path="f").text
    assert text == "é\nb\nc\nd"
    assert call(tmp_path, "write_file", path="f", content=text).status == "success"
    assert (tmp_path / "f").read_bytes() == data


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("edit_file", {"path": "text", "old_text": "aa", "new_text": "b"}, "more than once"),
        ("edit_file", {"path": "text", "old_text": "z", "new_text": "b"}, "not in the file"),
        ("edit_file", {"path": "text", "old_text": "", "new_text": "b"}, "empty"),
        ("edit_file", {"path": "latin", "old_text": "caf", "new_text": "é"}, "not UTF-8"),
        ("edit_file", {"path": "wide", "old_text": "a", "new_text": "bb"}, "UTF-16"),
        ("edit_file", {"path": "text"}, "old_text: Field required"),
        ("write_file", {"path": "latin", "content": "caf\ufffd"}, "not UTF-8"),
        ("write_file", {"path": "locked", "content": ""}, "read-only"),
        ("write_file", {"path": ".git/config", "content": ""}, "git's own"),
        ("write_file", {"path": ".", "content": ""}, "not a regular file"),
        ("write_file", {"path": "text/a", "content": ""}, "exists"),
        ("write_file", {"path": "text", "content": "\ud800"}, "surrogate|unicode"),
        ("read_file", {"path": "pipe"}, "not a regular file"),
        ("read_file", {"path": "nope"}, "does not exist"),
        ("read_file", {"path": "a\0"}, "null"),
        ("read_file", {"path": "text", "start_line": 9}, "fewer than 9"),
        ("read_file", {"path": "text", "start_line": 0}, "start_line"),
        ("search", {"pattern": "f("}, "not a regular expression"),
        ("list_files", {"path": "nope"}, "does not exist"),
    ],
)
def test_a_failure_is_an_error_result_that_changes_nothing(tmp_path, name, arguments, cause):
    write(tmp_path, {"text": "aaa", "latin": b"caf\xe9", "wide": "a".encode("utf-16"), "locked": "a"})
    (tmp_path / "locked").chmod(0o444)
    os.mkfifo(tmp_path / "pipe")
    before = contents(tmp_path)
    result = call(tmp_path, name, **arguments)
    assert result.status == "error" and any(word in result.text for word in cause.split("|"))
    assert contents(tmp_path) == before


def test_a_write_that_fails_midway_leaves_the_old_file(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    write(tmp_path, {"f": "old"})
    before = contents(tmp_path)
    monkeypatch.setattr(Path, "replace", full)
    assert "No space" in call(tmp_path, "write_file", path="f", content="new").text
    assert contents(tmp_path) == before


def test_edits_side_by_side_all_land(tmp_path):
    workspace = Workspace(tmp_path)
    call(workspace, "write_file", path="a/f", content="".join(f"<{n}>" for n in range(20)))
    with ThreadPoolExecutor(8) as pool:
        for n in range(20):
            pool.submit(call, workspace, "edit_file", path="a/f", old_text=f"<{n}>", new_text="x")
    assert "20 places" in call(workspace, "edit_file", path="a/f", old_text="x", new_text="y", replace_all=True).text


def test_paging_shows_every_line_once(tmp_path):
    write(tmp_path, {"f": (text := "".join(f"{n:0100}\n" for n in range(700)))})
    seen, start = "", "1"
    while start:
        page = call(tmp_path, "read_file", path="f", start_line=int(start)).text
        assert len(page) < reading.MAX_CHARS + 100
        seen += page.partition("[")[0]
        start = page.partition("start_line=")[2].removesuffix(".]")
    assert seen == text


def test_huge_lines_and_files_are_bounded(tmp_path):
    write(tmp_path, {"line": "x" * 500_000 + "needle" + "x" * 500_000, "huge": ""})
    os.truncate(tmp_path / "huge", files.MAX_FILE + 1)
    assert len(call(tmp_path, "read_file", path="line").text) < reading.MAX_CHARS + 100
    assert "over the limit" in call(tmp_path, "read_file", path="huge").text
    found = call(tmp_path, "search", pattern="needle").text
    assert "needle" in found and "huge" in found and len(found) < 500


def test_listing_and_search_follow_git(tmp_path):
    repository(tmp_path, {".gitignore": "build/\n", "src/a.py": "x\r\nhit\r\n\r\nhit hit", "gone": "hit"})
    repository(tmp_path / "inner", {"c.py": "HIT\n"})
    write(tmp_path, {"build/b.py": "hit", "new.txt": "hit\n"})
    (tmp_path / "gone").unlink()
    assert call(tmp_path, "list_files").text.split() == [".gitignore", "inner/c.py", "new.txt", "src/a.py"]
    assert call(tmp_path, "list_files", glob="src/**/*.py").text == "src/a.py"
    assert call(tmp_path, "list_files", glob="*.{py,txt}").text.split() == ["inner/c.py", "new.txt", "src/a.py"]
    assert call(tmp_path, "list_files", path="build").text == "build/b.py"
    found = call(tmp_path, "search", pattern="(?i)hit$", glob="*.py").text
    assert found == "inner/c.py:1:HIT\nsrc/a.py:2:hit\nsrc/a.py:4:hit hit"


def test_search_stays_inside_when_a_tracked_folder_became_a_link(tmp_path):
    write(tmp_path, {"out/a": "private"})
    root = repository(tmp_path / "in", {"folder/a": ""})
    (root / "folder").rename(root / "was")
    (root / "folder").symlink_to("../out")
    assert call(root, "search", pattern="private").text.startswith("No matches.")


def test_a_file_in_another_encoding_says_so(tmp_path):
    write(tmp_path, {"latin": b"caf\xe9", "odd": "\ufffd"})
    assert call(tmp_path, "read_file", path="latin").text.startswith("caf\ufffd\n[The file is not UTF-8.")
    assert call(tmp_path, "read_file", path="odd").text == "\ufffd"


def test_long_answers_are_summed_up(tmp_path):
    write(tmp_path, {f"many/{n}": "hit" for n in range(400)} | {"top": "", "node_modules/x": ""})
    assert call(tmp_path, "list_files").text.startswith("many/ (400 files)\ntop\n[401 files")
    assert call(tmp_path, "search", pattern="hit").text.count("\n") == reading.MAX_MATCHES


def test_a_runaway_pattern_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "SEARCH_SECONDS", 0.1)
    write(tmp_path, {"f": "a" * 200 + "!"})
    assert "took too long" in call(tmp_path, "search", pattern="(a|aa)+$").text
