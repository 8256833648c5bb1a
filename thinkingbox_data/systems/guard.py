"""Protects a scenario's originals: refuses a server that visibly reaches one, and stops the run if one changes."""

import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from thinkingbox_data.errors import InputError
from thinkingbox_data.sandbox.environment import FatalEnvironmentFailure
from thinkingbox_data.systems.engines.database import DatabaseError
from thinkingbox_data.systems.engines.originals import Original
from thinkingbox_data.systems.servers.trial_server import TrialServer
from thinkingbox_data.tasks import Server

_DOTENV_LINE = re.compile(r"""^\s*(?:export\s+)?(\w+)\s*=\s*["']?([^"'\s]*)""", re.MULTILINE)


class Guard:
    """Watches the originals of one scenario. Once one has changed, every check raises the same error."""

    def __init__(self, originals: Sequence[Original]) -> None:
        self.originals = originals
        self._lock = threading.Lock()
        self._reason = ""

    @property
    def has_stopped(self) -> bool:
        return bool(self._reason)

    def require_running(self) -> None:
        if self._reason:
            raise FatalEnvironmentFailure(self._reason)

    def stop(self, reason: str) -> FatalEnvironmentFailure:
        """Let no trial go on. Returns the error to raise."""
        self._reason = self._reason or reason
        return FatalEnvironmentFailure(self._reason)

    def check(self, thorough: bool = False) -> None:
        """Raise FatalEnvironmentFailure if an original has changed. It blocks."""
        with self._lock:
            self.require_running()
            if changed := [it for it in self.originals if it.has_changed(thorough)]:
                raise self.stop(" ".join(map(_alarm, changed)))

    def refuse_settings(self, server: TrialServer) -> None:
        """Raise InputError if a server that has yet to start is given an original."""
        settings = server.settings
        named = [("its command", word) for word in settings.command] + [("its url", settings.url)]
        for where, text in (*named, *settings.env.items(), *settings.headers.items()):
            for it in self.originals:
                if it.is_named_in(server.filled(text)):
                    raise InputError(
                        f"The server is given the original {it.name}, in {where}, and might write to it. "
                        f'Put "{{{it.placeholder}}}" there.'
                    )

    def refuse_a_visit(self, server: TrialServer) -> None:
        """Raise InputError if a server that has just started has an original open. Only Linux shows that of a file."""
        self.check()
        if not server.process:
            return
        files = list(_open_files(server.process.group))
        for it in self.originals:
            if any(map(it.is_named_in, files)) or it.has_visitors():
                raise InputError(
                    f"The server has opened the original {it.name}, and might write to it. It was stopped before any "
                    f'call. See which setting it reads, and put "{{{it.placeholder}}}" there.'
                )

    def named_by(self, variables: Mapping[str, str]) -> Iterator[str]:
        """The variables whose value leads to the original database."""
        for name, value in sorted(variables.items()):
            if any(it.placeholder == "database" and it.is_named_in(value) for it in self.originals):
                yield name

    def named_in_dotenv(self, folder: Path, server: Server) -> Iterator[str]:
        """Like `named_by`, for the `.env` files in and above a server's folder.

        Variables in the server's `env` are skipped, since loaders of such files do not override them.
        """
        for path in (place / ".env" for place in (folder, *folder.parents)):
            with suppress(OSError):
                text = path.read_text(errors="replace") if path.is_file() else ""
                names = self.named_by(dict(_DOTENV_LINE.findall(text)))
                yield from (f"{name} in {os.path.relpath(path, folder)}" for name in names if name not in server.env)


def _alarm(original: Original) -> str:
    try:
        way_back = original.keep()
    except (OSError, DatabaseError) as error:
        way_back = f"Its first reading could not be kept: {error}."
    return (
        f"The original {original.name} has changed since it was first read, so everything has stopped. {way_back} "
        f"If nobody else wrote to it, then a server or the agent's own tools did: they must use the trial's copy, "
        f"{{{original.placeholder}}}."
    )


def _open_files(group: int) -> Iterator[str]:
    """The files that the processes of a group have open."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is somebody else's
            for descriptor in (process / "fd").iterdir() if os.getpgid(int(process.name)) == group else ():
                with suppress(OSError):
                    yield os.readlink(descriptor)
