"""What we can see for ourselves when a server runs on this machine: the hardware, and the file of weights."""

import asyncio
import hashlib
import os
import platform
import re
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

from thinkingbox_data.loopback import is_loopback_url

_LARGEST_HASHED = 64 * 2**30  # about a minute's reading
_CHUNK = 16 * 2**20
_digests: dict[tuple[Path, int, int], str] = {}  # by path, size and time: the three roles often share a file


def gguf_here(url: str, path: str) -> Path | None:
    """Return the GGUF file that a server names, if both the server and the file are on this machine.

    A loopback address alone does not show that, since it may be a tunnel.
    """
    with suppress(OSError, ValueError):
        if is_loopback_url(url) and (file := Path(path)).is_absolute() and file.is_file():
            with file.open("rb") as content:
                return file if content.read(4) == b"GGUF" else None
    return None


async def sha256_of(file: Path) -> str | None:
    """Compute a file's SHA-256, as the Hub shows it. None for a huge file, and for one part of several."""
    status = file.stat()
    if status.st_size > _LARGEST_HASHED or re.search(r"-\d+-of-\d+$", file.stem):
        return None
    if (key := (file, status.st_size, status.st_mtime_ns)) not in _digests:
        digest = hashlib.sha256()
        with file.open("rb") as content:
            while chunk := await asyncio.to_thread(content.read, _CHUNK):  # in pieces, so that Ctrl-C gets through
                digest.update(chunk)
        _digests[key] = f"sha256:{digest.hexdigest()}"
    return _digests[key]


def hardware() -> str:
    """This machine in one line, such as "AMD EPYC 9654, 96 threads, 755 GiB, 8 x NVIDIA H100 80GB HBM3"."""
    parts = [_processor(), f"{os.cpu_count()} threads"]
    if os.name == "posix":
        parts.append(f"{os.sysconf('SC_PAGE_SIZE') * os.sysconf('SC_PHYS_PAGES') / 2**30:.0f} GiB")
    gpus = Counter(output_of("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").splitlines())
    return ", ".join([*parts, *(f"{count} x {name}" for name, count in gpus.items())])


def _processor() -> str:
    if platform.system() == "Darwin":
        return output_of("sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()
    with suppress(OSError):
        if named := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return named[1].strip()
    return platform.processor() or platform.machine()


def output_of(*command: str) -> str:
    """Run a command, and return what it prints. Empty if it is not installed, or fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=30, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""
