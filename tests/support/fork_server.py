"""Starting frontier without paying for its imports each time, which would be a third of the suite's time.

A server imports all of frontier once, and forks for each command. The command is a process of its own, with the test's
directory, environment and pipes. Whatever a fork cannot reproduce, `can_run` refuses, and that is started afresh.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

# Python or frontier reads these as it starts, and the server was started with the values below.
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "FRONTIER_PAUSE_", "COVERAGE")
USUAL_VARIABLES = {"LANG": "C.UTF-8", "FRONTIER_PAUSE_SETUP_RETRY": "0.05", "FRONTIER_PAUSE_OUTAGE": "0.05"}
NOT_PRELOADED = ("frontier.cluster.", "frontier.agents.acp.bridge", "frontier.jobs.pythonpath")
_one_at_a_time = threading.Lock()


def can_run(env):
    """Return whether a forked command with this environment behaves as one that is started afresh."""
    read_at_start = {name: value for name, value in env.items() if name.startswith(READ_AT_START)}
    return sys.platform == "linux" and read_at_start == USUAL_VARIABLES and not _one_at_a_time.locked()


def run(args, cwd, env, timeout):
    """Run frontier to its end, and return its exit code, its stdout and its stderr."""
    with _one_at_a_time, ThreadPoolExecutor(2) as readers:
        server = _server()
        (out, child_out), (err, child_err) = os.pipe(), os.pipe()
        request = {"args": [os.fspath(arg) for arg in args], "cwd": os.fspath(cwd), "env": env}
        socket.send_fds(server, [json.dumps(request).encode()], [child_out, child_err])
        os.close(child_out)
        os.close(child_err)
        outputs = [readers.submit(_read_all, pipe) for pipe in (out, err)]
        pid = int(server.recv(100))
        has_ended = False
        try:
            has_ended = bool(select.select([server], [], [], timeout)[0])
        finally:
            if not has_ended:
                os.kill(pid, signal.SIGKILL)
            code = int(server.recv(100))
        assert has_ended, f"frontier {args} took more than {timeout} s"
        return code, *(output.result(timeout) for output in outputs)


def _read_all(descriptor):
    with open(descriptor) as pipe:
        return pipe.read()


@functools.cache
def _server():
    """Start this process's server, which ends when this process does, and return the socket to it."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [sys.executable, "-P", __file__, str(theirs.fileno())]
        subprocess.Popen(command, cwd="/", env=USUAL_VARIABLES, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
    return ours


def _preload():
    import frontier
    from frontier.agents import prompt

    for module in pkgutil.walk_packages(frontier.__path__, "frontier."):
        if not module.name.startswith(NOT_PRELOADED) and not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    for library in "networkx", "pathspec", "yaml":
        importlib.import_module(library)
    templates = prompt._jinja_environment()
    for name in templates.list_templates():
        templates.get_template(name)
    gc.freeze()  # or each child's first collection would copy every page


def _serve(connection):
    while True:
        message, pipes, _, _ = socket.recv_fds(connection, 1 << 20, 2)
        if not message:
            return
        pid = os.fork()
        if pid == 0:
            connection.close()
            _become_frontier(json.loads(message), pipes)
        for pipe in pipes:
            os.close(pipe)
        connection.send(b"%d" % pid)
        connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _become_frontier(request, pipes):
    """Run `python -m frontier` in a fork, and exit as Python would."""
    import pygit2

    for number, pipe in enumerate(pipes, 1):
        os.dup2(pipe, number)
        os.close(pipe)
    sys.stdout = open(1, "w", closefd=False, errors="surrogateescape")  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, closefd=False, errors="backslashreplace")  # noqa: SIM115
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    pygit2.settings.search_path[pygit2.enums.ConfigLevel.GLOBAL] = os.environ.get("HOME", "")
    sys.argv = ["-m", *request["args"]]
    code = 1
    try:
        runpy.run_module("frontier", run_name="__main__", alter_sys=True)
    except SystemExit as exit:
        code = exit.code or 0
    except BaseException:
        traceback.print_exc()
    threading._shutdown()
    atexit._run_exitfuncs()
    with contextlib.suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    _preload()
    _serve(socket.socket(fileno=int(sys.argv[1])))
