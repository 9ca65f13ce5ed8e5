"""A script that runs one shell command and then ends every process that the command started.

It does so when the command exits or when its own stdin closes. The pipe closes however the caller ends,
so not even a killed caller leaves a command running. It imports little, as it starts once per command.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading

GRACE_SECONDS = 1
PR_SET_CHILD_SUBREAPER = 36


def main(shell: str, command: str) -> int:
    if sys.platform == "linux":  # adopt the processes that detach, which a group's signal would miss
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child = subprocess.Popen([shell, "-c", command], stdin=subprocess.DEVNULL, start_new_session=True)
    threading.Thread(target=_stop_when_told, args=(child,), daemon=True).start()
    status = child.wait()
    _signal_group(child.pid, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError, PermissionError):  # none is left, or none that may be killed
        while sys.platform == "linux":
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in _children():
                    os.kill(pid, signal.SIGKILL)
                os.wait()
    return status if status >= 0 else 128 - status


def _stop_when_told(child: subprocess.Popen[bytes]) -> None:
    os.read(0, 1)
    _signal_group(child.pid, signal.SIGTERM)  # lets git and the like remove their lock files
    threading.Event().wait(GRACE_SECONDS)
    _signal_group(child.pid, signal.SIGKILL)


def _signal_group(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _children() -> list[int]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:  # noqa: PTH123
            if stat.read().rpartition(b")")[2].split()[1:2] == [b"%d" % os.getpid()]:
                found.append(int(pid))
    return found


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
