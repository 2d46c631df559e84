"""Writes several files, all or none. A kill may leave the first few, each of them whole."""

import contextlib
import errno
import os
import shutil
import signal
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.tickets.files import display_path

_STAGING_PREFIX = ".frontier-import-"


def write_all_or_none(directory: Path, new: Mapping[Path, str], edited: Mapping[Path, str]) -> None:
    """Create the `new` files and replace the `edited` ones, staging them in `directory`.

    On failure, undo everything and raise Refusal.
    """
    for abandoned in directory.glob(f"{_STAGING_PREFIX}*"):  # left by an import that was killed
        shutil.rmtree(abandoned, ignore_errors=True)
    if not new and not edited:
        return
    # Ctrl-C is undone like any error. SIGTERM and SIGHUP would end the process at once, so they wait.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGHUP})
    try:
        with contextlib.ExitStack() as undo:
            stage = _write_with_undo(directory, new, edited, undo)
            undo.pop_all()
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        shutil.rmtree(stage, ignore_errors=True)
    except OSError as error:
        what = f"The tickets cannot be written: {error.strerror}. Nothing was changed."
        raise Refusal(
            Problem(
                what, "Mend that, then run the same command again.", display_path(directory), code="tickets-not-written"
            )
        ) from None
    except UnicodeEncodeError:
        what = "A ticket's file name cannot be written in this locale. Nothing was changed."
        raise Refusal(
            Problem(
                what,
                "Set PYTHONUTF8=1, then run the same command.",
                display_path(directory),
                code="unencodable-file-name",
            )
        ) from None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _write_with_undo(
    directory: Path, new: Mapping[Path, str], edited: Mapping[Path, str], undo: contextlib.ExitStack
) -> Path:
    """Write the files and return the staging directory.

    Each step's undo is registered before the step, and needs no free space.
    """
    for parent in reversed([path for path in (directory, *directory.parents) if not path.exists()]):
        undo.callback(_ignore_os_error, parent.rmdir)
        parent.mkdir()
    stage = Path(tempfile.mkdtemp(dir=directory, prefix=_STAGING_PREFIX))
    undo.callback(shutil.rmtree, stage, ignore_errors=True)
    staged = {path: stage / str(n) for n, path in enumerate([*new, *edited])}
    for path, text in {**new, **edited}.items():
        with staged[path].open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave an empty ticket, which no import would know
    for path in new:
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, f"{path.name} is in the way")
        undo.callback(_ignore_os_error, path.unlink)
        staged[path].replace(path)
    for path in edited:
        target = path.resolve()
        old = staged[path].with_suffix(".old")
        shutil.copy2(target, old)
        shutil.copymode(target, staged[path])
        undo.callback(_ignore_os_error, old.replace, target)
        staged[path].replace(target)
    return stage


def _ignore_os_error(step: Callable[..., object], *args: Path) -> None:
    with contextlib.suppress(OSError):
        step(*args)
