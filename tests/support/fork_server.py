"""Starting frontier without paying for its imports each time, which would be a third of the suite's time.

A server imports all of frontier once, and forks for each command. The command is a child of the test, with the
test's directory, environment and pipes. Whatever a fork cannot reproduce is started afresh.
"""

import atexit
import contextlib
import ctypes
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import socket
import subprocess
import sys
import threading
import traceback

# Python or frontier reads these as it starts, and the server was started with the values below.
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "FRONTIER_PAUSE_", "COVERAGE")
USUAL_VARIABLES = {"LANG": "C.UTF-8", "FRONTIER_PAUSE_SETUP_RETRY": "0.05", "FRONTIER_PAUSE_OUTAGE": "0.05"}
NOT_PRELOADED = ("frontier.cluster.", "frontier.agents.acp.bridge", "frontier.jobs.pythonpath")
_USUAL_OPTIONS = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
_PR_SET_CHILD_SUBREAPER = 36
_one_at_a_time = threading.Lock()


def start(argv, **options):
    """`Popen` for `python -m frontier ...` or `python SCRIPT ...`, with text from pipes unless the options say else."""
    env = options.get("env", os.environ)
    read_at_start = {name: value for name, value in env.items() if name.startswith(READ_AT_START)}
    is_usual = argv[0] == sys.executable and set(options) <= {"cwd", "env"} and read_at_start == USUAL_VARIABLES
    if is_usual and sys.platform == "linux":
        return _Forked(argv, **_USUAL_OPTIONS, **options)
    return start_afresh(argv, **options)


def start_afresh(argv, **options):
    return subprocess.Popen(argv, **_USUAL_OPTIONS | options)


class _Forked(subprocess.Popen):
    """The server forks twice and the middle process exits, which leaves the command to the test as its own child."""

    def _execute_child(self, argv, _executable, _preexec, _close_fds, _pass_fds, cwd, env, *rest):
        pipes = rest[3:9]  # the two ends of stdin, stdout and stderr
        request = {
            "argv": [os.fspath(word) for word in argv[1:]],
            "cwd": os.fspath(cwd),
            "env": dict(env or os.environ),
        }
        prctl = ctypes.CDLL(None).prctl
        with _one_at_a_time:
            server = _server()
            prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            try:
                socket.send_fds(server, [json.dumps(request).encode()], [pipes[3], pipes[5]])
                self.pid = int(server.recv(100))
            finally:
                prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
        self._child_created = True
        self._close_pipe_fds(*pipes)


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
        told, tell = os.pipe()
        middle = os.fork()
        if middle == 0:
            connection.close()
            os.close(told)
            if pid := os.fork():
                os.write(tell, b"%d" % pid)
                os._exit(0)
            os.close(tell)
            _become_frontier(json.loads(message), pipes)
        os.waitpid(middle, 0)
        connection.send(os.read(told, 100))
        for pipe in (*pipes, told, tell):
            os.close(pipe)


def _become_frontier(request, pipes):
    """Run a module or a script in a fork, and exit as Python would."""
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
    is_module = request["argv"][0] == "-m"
    sys.argv = request["argv"][1:] if is_module else request["argv"]
    code = 1
    try:
        if is_module:
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(sys.argv[0], run_name="__main__")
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
