"""Prints what the harness itself costs, against an endpoint that replays calls. Run it on an idle machine."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, count
from pathlib import Path
from urllib.request import urlopen

TBX = [sys.executable, "-m", "thinkingbox_runners.cli"]
# Bytecode is cached, as it is for an installed package.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
SAMPLE = 51  # tasks


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.peak_mib:.0f} MiB at the peak"


def start(words: list[str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen([*TBX, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=ENVIRONMENT)


def measure(words: list[str]) -> Cost:
    began, process = time.time(), start(words)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"tbx {' '.join(words)} ended with {process.returncode}")
    peak_kib = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Cost(time.time() - began, usage.ru_utime + usage.ru_stime, peak_kib / 1024)


class Bench:
    def __init__(self, dataset: str, url: str, scratch: Path) -> None:
        self._dataset, self._url = dataset, url
        self._folders = (scratch / f"run{number}" for number in count())
        self._full_run: Path | None = None

    def help(self) -> str:
        return f"{statistics.median(measure(['--help']).seconds for _ in range(11)):.3f} s"

    def start_up(self) -> str:
        """To the first request of a trial, so without the preflight, which would come sooner."""
        waits = []
        for _ in range(5):
            self._requests()
            began, process = time.time(), start([*self._run(next(self._folders)), "--no-preflight"])
            while not (requests := self._requests()) and process.poll() is None:
                time.sleep(0.25)
            process.kill()
            process.wait()
            waits.append(requests[0][0] - began)
        return f"{statistics.median(waits):.2f} s to the first request"

    def cpu(self) -> str:
        cost = measure(self._run(folder := next(self._folders), f"--limit={SAMPLE}"))
        return f"{1000 * cost.cpu_seconds / trial_count(folder):.1f} ms a trial ({trial_count(folder):,}: {cost})"

    def memory(self) -> str:
        """The same trials both times. Replies are slow enough for all to be open at once."""
        peaks = {}
        for open_trials, delay in ((16, 0.05), (256, 2)):
            flags = [f"--limit={SAMPLE}", "--trials=10", f"--concurrency={open_trials}"]
            peaks[open_trials] = measure(self._run(next(self._folders), *flags, delay=delay)).peak_mib
            waiting = most_at_once(self._requests())
        each = (peaks[256] - peaks[16]) / (256 - 16)
        return f"{each:.2f} MiB an open trial ({peaks[16]:.0f} to {peaks[256]:.0f} MiB; {waiting} requests at once)"

    def throughput(self) -> str:
        """Ideally, 64 requests wait at every moment, until there are no more trials to open."""
        self._requests()
        flags = [f"--limit={SAMPLE}", "--concurrency=64", "--no-preflight"]
        measure(self._run(next(self._folders), *flags, delay=1))
        requests = self._requests()
        first, last = requests[0][0], max(arrived for arrived, _, opens in requests if opens)
        share = sum(min(1, last - arrived) for arrived, _, _ in requests if arrived < last) / 64 / (last - first)
        whole = len(requests) / 64 / (max(answered for _, answered, _ in requests) - first)
        return f"{share:.1%} of ideal until the last trial opens, {whole:.1%} with the wind-down"

    def campaign(self) -> str:
        self._full_run = folder = next(self._folders)
        cost = measure(self._run(folder))
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        return f"{trial_count(folder):,} trials: {cost}, {size / 2**20:.1f} MiB on disk"

    def growth(self) -> str:
        """Scores the campaign's run, and resumes it with one trial missing; then the same at ten times the size."""
        lines = [] if self._full_run else [self.campaign()]
        for copies in (1, 10):
            folder = next(self._folders)
            # Not in this process, whose peak memory each later child would inherit.
            enlarge = [sys.executable, Path(__file__).with_name("enlarge_run.py"), self._full_run, folder, copies]
            subprocess.run(list(map(str, enlarge)), check=True)
            resuming = measure(self._run(folder, f"--trials={20 * copies}"))
            lines.append(f"{trial_count(folder):,} trials: resume {resuming}; score {measure(['score', str(folder)])}")
        return f"\n{'':12}".join(lines)

    def _run(self, folder: Path, *flags: str, delay: float = 0) -> list[str]:
        model = [f"--model=openai/after-{delay}", f"--base-url={self._url}/v1"]
        return ["run", f"--dataset={self._dataset}", *model, f"--out={folder}", *flags]

    def _requests(self) -> list[tuple[float, float, bool]]:
        with urlopen(f"{self._url}/stats") as answer:
            return [tuple(request) for request in json.load(answer)]


def trial_count(folder: Path) -> int:
    info = json.loads((folder / "run.json").read_bytes())
    return int(len(info["task_refs"]) * info["trials"])


def most_at_once(requests: list[tuple[float, float, bool]]) -> int:
    steps = sorted(step for arrived, answered, _ in requests for step in ((arrived, 1), (answered, -1)))
    return max(accumulate(change for _, change in steps))


@contextmanager
def replay_endpoint(dataset: str) -> Iterator[str]:
    command = [sys.executable, str(Path(__file__).with_name("replay_endpoint.py")), dataset]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield (process.stdout and process.stdout.readline().strip()) or sys.exit("The endpoint did not start.")
        finally:
            process.terminate()


def main() -> None:
    quick, slow = ["help", "start_up", "cpu", "memory", "throughput"], ["campaign", "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="thinkingbox-bench")
    parser.add_argument("--full", action="store_true", help="also the whole campaign, and 100,000 stored trials")
    parser.add_argument("--only", nargs="+", choices=quick + slow)
    arguments = parser.parse_args()
    with replay_endpoint(arguments.dataset) as url, tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.dataset, url, Path(scratch))
        for name in arguments.only or quick + slow * arguments.full:
            print(f"{name:12}{getattr(bench, name)()}", flush=True)


if __name__ == "__main__":
    main()
