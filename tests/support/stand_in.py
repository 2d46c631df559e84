"""Stands in for a Python that a shell starts: `stand_in.py SOCKET ARGS...`. See `fork_server.forking_venv`.

It hands over its arguments, directory, environment and output, passes signals on, and ends as the command did.
"""

import marshal
import os
import signal
import socket
import sys

with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
    connection.connect(sys.argv[1])
    socket.send_fds(connection, [marshal.dumps((sys.argv[2:], os.getcwd(), dict(os.environ)))], [1, 2])
    pid = int(connection.recv(100))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: os.kill(pid, number))
    code = int(connection.recv(100))
sys.exit(code if code >= 0 else 128 - code)
