"""Starts, watches and stops the local servers."""

import asyncio
import http.client
import os
import re
import shlex
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from thinkingbox_data.errors import printable
from thinkingbox_data.processes import Process, Scratch
from thinkingbox_loaders.redaction import Scrubber
from thinkingbox_runners.models.affinity.copies import Copies
from thinkingbox_runners.models.base import FatalEndpointError
from thinkingbox_runners.models.local.arguments import option
from thinkingbox_runners.models.local.commands import Launch
from thinkingbox_runners.models.local.facts import ask_server
from thinkingbox_runners.models.local.load import Load, read_load
from thinkingbox_runners.models.settings import ModelSettings, RunningServer

PROGRESS_SECONDS = 10
GRACE_SECONDS = 8  # for a server to end its workers and free their shared memory

# The first that the log matches is the cause.
_CAUSES = {
    r"Failed to infer device type|No CUDA GPUs are available|Found no NVIDIA driver|libcuda\.so.*cannot open": (
        "It found no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES. Without a GPU, use transformers/NAME or an API."
    ),
    r"Free memory on device .* less than": (
        "The GPU is out of memory, because another process is using it (see nvidia-smi). "
        'End that process, or pass --vllm-args="--gpu-memory-utilization 0.5".'
    ),
    r"out of memory|OutOfMemoryError|No available memory for the cache|KV cache is needed": (
        'It ran out of memory. Use more GPUs, or --vllm-args="--max-num-seqs 32". A shorter --max-model-len, '
        "or a smaller or quantized model, also helps, but makes it another run."
    ),
    r"LoRA rank \d+ is greater than": 'Raise the limit, as in --vllm-args="--max-lora-rank 64".',
    r"not (yet )?support (DoRA|LoRA|init_lora)|Unsupported modules_to_save|Adapter bias is not supported": (
        "It cannot serve this adapter. Merge the adapter into its base, and name the merged folder."
    ),
    r"invalid (tool call|reasoning) parser|[Rr]easoning parser .* not found": (
        "It does not know the parser. Name another with --tool-call-parser or --reasoning-parser."
    ),
    r"unrecognized arguments|No such option|error: argument": "It refused its arguments. Check --vllm-args.",
    r"Missing dependencies for serving": 'In a checkout of thinkingbox-data, run: pip install ".[transformers]".',
    r"killed by signal 9\b": "It was killed, as happens when the machine runs out of memory.",
}
_VARIABLES = {
    "PYTHONUNBUFFERED": "1",
    "VLLM_NO_USAGE_STATS": "1",
    # vLLM would hold a reply to one call by a grammar, which forbids an argument's name such as $filter.
    "VLLM_ENFORCE_STRICT_TOOL_CALLING": "0",
}
_ERROR_LINE = re.compile(r"\w+(Error|Exception)\b.*: |error: ")
_RUNNING: dict[str, "ModelServer"] = {}


class ModelServer:
    """One server and its workers. They end with us, even if we die without stopping them."""

    def __init__(self, settings: ModelSettings, launch: Launch, log: Path) -> None:
        self._settings, self._launch, self._log = settings, launch, log
        self._scrubber = Scrubber([*settings.secrets(), *(os.environ.get(v, "") for v in ("HF_TOKEN", "VLLM_API_KEY"))])
        self._lines: deque[str] = deque(maxlen=2000)
        self._death: FatalEndpointError | None = None
        self.serves = launch.serves
        self.copies = Copies(launch.copies) if launch.copies > 1 else None
        log.parent.mkdir(parents=True, exist_ok=True)
        self._scratch = Scratch()
        try:
            self._process = Process(
                self._scratch, launch.command, _environment(launch), Path(), grace=GRACE_SECONDS, one_output=True
            )
        except OSError as error:
            self._scratch.close()
            raise FatalEndpointError(f"The server of {settings.model} could not be run: {error}") from error
        self._process.stdin.close()  # so that a question, such as whether to trust a model's code, cannot hang it
        output = os.dup(self._process.stdout.fileno())  # the copier reads on after the process is stopped
        self._copier = threading.Thread(target=self._copy_log, args=(output,), daemon=True)
        self._copier.start()
        _RUNNING[self.serves[0].url] = self

    @classmethod
    async def start(
        cls, settings: ModelSettings, launch: Launch, log: Path | None, say: Callable[[str], None]
    ) -> "ModelServer":
        """Start a server, and return it once it is healthy. With no `log`, a temporary file is used."""
        server = cls(settings, launch, log or Path(tempfile.mkdtemp(prefix="tbx-"), f"{settings.provider}.log"))
        try:
            say(f"Starting {settings.model}. Its log: {server._log}")
            for note in launch.notes:
                say(note)
            await server._wait_until_healthy(say)
            if settings.provider == "vllm":
                server.serves = [await server._with_its_own_word(running) for running in launch.serves]
        except BaseException:
            server.stop()
            raise
        return server

    def stop(self) -> None:
        _RUNNING.pop(self.serves[0].url, None)
        self._process.stop()
        self._scratch.close()
        self._copier.join(2)

    async def check(self) -> None:
        """Raise `FatalEndpointError` if the server is dead, rather than busy. It is called after a failed request."""
        if self._death is None and await asyncio.to_thread(self._health) not in ("ok", "slow"):
            await self._hear_last_words()
            way_on = "Finished trials are safe, and the same command starts it again and resumes."
            self._death = self._death or self._explain("died during the run", way_on)
        if self._death:
            raise FatalEndpointError(str(self._death))

    async def load(self) -> Load | None:
        """Read how busy the server is. None if it does not say, or not in time."""
        with suppress(OSError, http.client.HTTPException):
            _, metrics = await asyncio.to_thread(self._get, "/metrics")
            return read_load(metrics)
        return None

    async def _with_its_own_word(self, running: RunningServer) -> RunningServer:
        """Add what the running server says of itself: its version, and the context that it settled on."""
        settings = self._settings.model_copy(update={"server": running})
        key = option(settings.server_args, "--api-key") or os.environ.get("VLLM_API_KEY")
        served = running.provenance["served"] | await ask_server(settings, running.url, key)
        return running.model_copy(update={"provenance": running.provenance | {"served": served}})

    async def _wait_until_healthy(self, say: Callable[[str], None]) -> None:
        started = reported = time.monotonic()
        while await asyncio.to_thread(self._health) != "ok":
            now = time.monotonic()
            if self._process.status() is not None:
                await self._hear_last_words()
                raise self._explain("did not start")
            if now - started > self._settings.startup_timeout:
                limit = self._settings.startup_timeout
                raise self._explain(f"was not ready after {limit:g} s", "To wait longer, raise startup_timeout.")
            if now - reported >= PROGRESS_SECONDS:
                reported, last = now, self._lines[-1] if self._lines else ""
                say(f"Loading {self._settings.model} ({now - started:.0f} s): {printable(last[-120:])}")
            await asyncio.sleep(min(0.05 + (now - started) / 20, 1))
        say(f"{self._settings.model} is ready, after {time.monotonic() - started:.0f} s.")

    async def _hear_last_words(self) -> None:
        """Wait briefly for a failing server to exit, and for the end of its output, which names the cause."""
        if await asyncio.to_thread(self._process.status, 3) is not None:
            self._process.stop()  # a worker that is left would hold on to the GPU, and keep the output open
            await asyncio.to_thread(self._copier.join, 2)

    def _health(self) -> str:
        try:
            return "ok" if self._get("/health")[0] == 200 else "sick"
        except TimeoutError:
            return "slow"
        except (OSError, http.client.HTTPException):
            return "gone"

    def _get(self, path: str) -> tuple[int, str]:
        with closing(http.client.HTTPConnection(self._launch.origin.removeprefix("http://"), timeout=5)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")

    def _copy_log(self, descriptor: int) -> None:
        self._write(shlex.join(self._launch.command))
        with open(descriptor, encoding="utf-8", errors="replace") as output:
            for line in output:
                if line.strip():
                    self._lines.append(self._write(line.rstrip()))
        if (status := self._process.status(1)) is not None:
            ending = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            self._lines.append(self._write(f"The server {ending}."))

    def _write(self, line: str) -> str:
        line = self._scrubber.text(line)
        with suppress(OSError), self._log.open("a", encoding="utf-8") as log:  # a full disk must not block the server
            print(line, file=log)
        return line

    def _explain(self, what: str, way_on: str = "") -> FatalEndpointError:
        lines = list(self._lines)
        cause, evidence = "", [line for line in lines if _ERROR_LINE.search(line)][-2:] + lines[-1:]
        for pattern, advice in _CAUSES.items():
            if matching := [line for line in lines if re.search(pattern, line)]:
                cause, evidence = advice, matching[-1:]
                break
        summary = " ".join(filter(None, (f"The server of {self._settings.model} {what}.", cause, way_on)))
        quotes = "".join(f"\n  {printable(line[:500])}" for line in dict.fromkeys(evidence))
        return FatalEndpointError(f"{summary} Its log: {self._log}{quotes}")


def _environment(launch: Launch) -> dict[str, str]:
    # The server calls tools of its own environment, such as ninja, which need not be activated.
    path = os.pathsep.join((str(Path(launch.command[0]).parent), os.environ.get("PATH", os.defpath)))
    return {**_VARIABLES, **os.environ, **launch.environment, "PATH": path}


def running_server(settings: ModelSettings) -> ModelServer | None:
    """Find the server that a model's settings point at, if this process started it."""
    return _RUNNING.get(settings.server.url) if settings.server else None
