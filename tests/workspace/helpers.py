import os
import subprocess

from routing_graph.workspace import Workspace


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def repository(folder, files=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q")
    if files:
        write(folder, files)
        git(folder, "add", "-Af")
        git(folder, "commit", "-qm", "Start")
    return folder


def contents(folder):
    """Everything outside .git, with modes, links and empty folders."""
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            os.fspath(path.readlink()) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
        if ".git" not in path.relative_to(folder).parts
    }


def tool_call(workspace, name, **arguments):
    tool = next(tool for tool in workspace.tools if tool.name == name)
    return tool, {"type": "tool_call", "id": "call-1", "name": name, "args": arguments}


def call(where, name, **arguments):
    tool, request = tool_call(where if isinstance(where, Workspace) else Workspace(where), name, **arguments)
    return tool.invoke(request)
