"""Starting frontier without paying for its imports each time, which would be a third of the suite's time.

A server imports all of frontier once, and forks for each command. The command is a child of the test, with the
test's directory, environment and pipes. Whatever a fork cannot reproduce is started afresh.
"""

import atexit
import contextlib
import ctypes
import fcntl
import functools
import gc
import importlib
import json
import marshal
import os
import pkgutil
import runpy
import shlex
import socket
import socketserver
import subprocess
import sys
import tempfile
import termios
import threading
import traceback
from pathlib import Path

# Python reads these as it starts, so a fork has the usual values. Each set of frontier's pauses gets its own server.
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "COVERAGE")
USUAL_VARIABLES = {"LANG": "C.UTF-8", "FRONTIER_PAUSE_SETUP_RETRY": "0.05", "FRONTIER_PAUSE_OUTAGE": "0.05"}
NOT_PRELOADED = ("frontier.cli.ci", "frontier.cluster.", "frontier.agents.acp.bridge", "frontier.jobs.pythonpath")
_USUAL_OPTIONS = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
_STAND_IN = Path(__file__).with_name("stand_in.py")
_PR_SET_CHILD_SUBREAPER = 36
_one_at_a_time = threading.Lock()


def start(argv, release=None, **options):
    """`Popen` for Python with `-m MODULE`, `-c PROGRAM` or a script, with text from pipes unless the options say else.

    `release` is a directory that holds another version of frontier, which a fork then has loaded instead.
    """
    if argv[0] == sys.executable and set(options) <= {"cwd", "env"} and _can_fork(options.get("env", os.environ)):
        return _Forked(argv, release=release, **options)
    return start_afresh(argv, **options)


def start_afresh(argv, **options):
    return subprocess.Popen(argv, **_USUAL_OPTIONS | options)


def start_in_terminal(argv, terminal, cwd):
    """Start a program in a session of its own, with this descriptor as its controlling terminal."""
    options = {"stdin": terminal, "stdout": terminal, "stderr": terminal, "cwd": cwd}
    if argv[0] == sys.executable and _can_fork(os.environ):
        return _Forked(argv, **options)
    return subprocess.Popen(argv, preexec_fn=_take_terminal, **options)


def _take_terminal():
    os.setsid()
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def _can_fork(env):
    return sys.platform == "linux" and _variables(env, READ_AT_START) == _variables(USUAL_VARIABLES, READ_AT_START)


def _variables(env, prefixes):
    return frozenset((name, value) for name, value in env.items() if name.startswith(prefixes))


@contextlib.contextmanager
def forking_venv():
    """Yield a directory whose `bin/python` is this Python, except that `-Im frontier...` gets a fork.

    That is for commands which a shell or frontier itself starts. The fork is the test's child, and not theirs.
    """
    if not _can_fork(os.environ):
        yield sys.prefix
        return

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            message, (out, err), _, _ = socket.recv_fds(self.request, 1 << 20, 2)
            (_, *args), cwd, env = marshal.loads(message)
            with open(out, "wb") as stdout, open(err, "wb") as stderr:
                options = {"cwd": cwd, "env": env, "stdout": stdout, "stderr": stderr}
                if _can_fork(env):
                    command = _Forked([python, "-m", *args], **options)
                else:
                    command = start_afresh([sys.executable, "-Im", *args], **options)
            self.request.send(b"%d" % command.pid)
            self.request.send(b"%d" % command.wait())

    class Server(socketserver.ThreadingUnixStreamServer):
        socket_type = socket.SOCK_SEQPACKET
        daemon_threads = True

    # A socket's path must be short, which that of a test's own directory is not.
    with tempfile.TemporaryDirectory() as venv, Server(f"{venv}/socket", Handler) as server:
        python = Path(venv, "bin/python")
        stand_in = shlex.join([sys.executable, "-IS", str(_STAND_IN), server.server_address])
        python.parent.mkdir()
        python.write_text(
            f'#!/bin/sh\ncase "$1 $2" in "-Im frontier"*) exec {stand_in} "$@";; esac\n'
            f'exec {shlex.quote(sys.executable)} "$@"\n'
        )
        python.chmod(0o755)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield venv
        finally:
            server.shutdown()


class _Forked(subprocess.Popen):
    """The server forks twice and the middle process exits, which leaves the command to the test as its own child."""

    def __init__(self, argv, release=None, **options):
        self._release = release
        super().__init__(argv, **_USUAL_OPTIONS | options)

    def _execute_child(self, argv, _executable, _preexec, _close_fds, _pass_fds, cwd, env, *rest):
        pipes = rest[3:9]  # the two ends of stdin, stdout and stderr
        env = dict(env or os.environ)
        request = {"argv": [os.fspath(word) for word in argv], "cwd": os.fspath(cwd), "env": env}
        prctl = ctypes.CDLL(None).prctl
        with _one_at_a_time:
            server = _server(_variables(env, (*READ_AT_START, "FRONTIER_PAUSE_")), self._release)
            prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            try:
                socket.send_fds(server, [json.dumps(request).encode()], [pipes[0], pipes[3], pipes[5]])
                self.pid = int(server.recv(100))
            finally:
                prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
        self._child_created = True
        self._close_pipe_fds(*pipes)


@functools.cache
def _server(variables, release):
    """Start a server, which ends when this process does, and return the socket to it once it is ready."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [sys.executable, "-P", __file__, str(theirs.fileno()), *([release] if release else [])]
        subprocess.Popen(command, cwd="/", env=dict(variables), pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
    assert ours.recv(100), "the fork server did not start"
    return ours


def _preload():
    import frontier

    for module in pkgutil.walk_packages(frontier.__path__, "frontier."):
        if not module.name.startswith(NOT_PRELOADED) and not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    for library in "networkx", "pathspec", "yaml":
        importlib.import_module(library)


def _warm_up():
    """Do once what each command would do at its first use of something."""
    from frontier.agents import prompt

    templates = prompt._jinja_environment()
    for name in templates.list_templates():
        templates.get_template(name)


def _serve(connection):
    gc.freeze()  # or each child's first collection would copy every page
    connection.send(b"ready")
    while True:
        message, pipes, _, _ = socket.recv_fds(connection, 1 << 20, 3)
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
    """Run a module, a program or a script in a fork, and exit as Python would."""
    import pygit2

    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    if os.isatty(0):
        _take_terminal()
    sys.stdin = open(0, closefd=False, errors="surrogateescape")  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False, errors="surrogateescape")  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, closefd=False, errors="backslashreplace")  # noqa: SIM115
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    pygit2.settings.search_path[pygit2.enums.ConfigLevel.GLOBAL] = os.environ.get("HOME", "")
    sys.executable, *args = request["argv"]
    code = 1
    try:
        match args:
            case ["-m", module, *rest]:
                sys.argv = [module, *rest]
                runpy.run_module(module, run_name="__main__", alter_sys=True)
            case ["-c", program, *rest] | ["-P", "-c", program, *rest]:
                sys.argv = ["-c", *rest]
                exec(program, {"__name__": "__main__"})
            case [script, *_]:
                sys.argv = args
                runpy.run_path(script, run_name="__main__")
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
    _, descriptor, *release = sys.argv
    sys.path[:0] = release
    _preload()
    if not release:
        _warm_up()
    _serve(socket.socket(fileno=int(descriptor)))
