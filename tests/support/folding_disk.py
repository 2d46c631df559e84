"""frontier on a model of a Mac's disk, where a file opens under any letter case or Unicode form of its name.

Only Python sees the model. git sees the real names, which the tests write in NFC, as core.precomposeUnicode would show
them. With LISTED_AS=NFD, directories list their names decomposed, as after Finder has made them.
"""

import builtins
import contextlib
import io
import os
import runpy
import subprocess
import unicodedata

real_listdir, real_lstat, real_scandir, real_popen = os.listdir, os.lstat, os.scandir, subprocess.Popen.__init__


def folded(name):
    return unicodedata.normalize("NFD", name).casefold()


def on_disk(path):
    if not isinstance(path, str | os.PathLike) or not isinstance(path := os.fspath(path), str):
        return path
    with contextlib.suppress(OSError):
        real_lstat(path)
        return path
    directory, name = os.path.split(path)
    if directory == path:
        return path
    directory = on_disk(directory)
    with contextlib.suppress(OSError):
        name = next((other for other in real_listdir(directory or ".") if folded(other) == folded(name)), name)
    return os.path.join(directory, name)


def folding(function, paths=1):
    return lambda *args, **options: function(*map(on_disk, args[:paths]), *args[paths:], **options)


def listed(name):
    return unicodedata.normalize(os.environ.get("LISTED_AS", "NFC"), name) if isinstance(name, str) else name


class Entry:
    def __init__(self, entry):
        self.entry, self.name, self.path = entry, listed(entry.name), listed(entry.path)

    def __getattr__(self, name):
        return getattr(self.entry, name)

    def __fspath__(self):
        return self.path


class Scan:
    def __init__(self, path="."):
        self.entries = real_scandir(on_disk(path))
        self.close = self.entries.close

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def __iter__(self):
        return self

    def __next__(self):
        return Entry(next(self.entries))


def popen(self, *args, cwd=None, **options):
    real_popen(self, *args, cwd=on_disk(cwd), **options)


if __name__ == "__main__":
    for name in ("stat", "lstat", "access", "open", "mkdir", "readlink", "unlink", "rmdir", "chmod"):
        setattr(os, name, folding(getattr(os, name)))
    os.replace, os.rename = folding(os.replace, 2), folding(os.rename, 2)
    builtins.open = io.open = folding(io.open)
    os.listdir = lambda path=".": [listed(name) for name in real_listdir(on_disk(path))]
    os.scandir = Scan
    subprocess.Popen.__init__ = popen
    runpy.run_module("frontier", run_name="__main__", alter_sys=True)
