"""Stands in for `vllm serve`: it loads for a moment, has a worker process, and fails as STAND_IN says."""

import json
import os
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MODE = os.environ.get("STAND_IN", "")
FAILURES = {
    "no_gpu": "RuntimeError: Failed to infer device type, please set the environment variable",
    "out_of_memory": "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.",
    "gpu_taken": "ValueError: Free memory on device cuda:0 (3.1/79.2 GiB) on startup is less than desired",
    "bad_flag": "vllm: error: unrecognized arguments: --nonsense",
    "bad_parser": "KeyError: 'invalid reasoning parser: qwen (chose from { qwen3 })'",
    "odd": "KeyError: 'something new'",
}
DEAF_WORKER = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(120)"


def argument(flag):
    return sys.argv[sys.argv.index(flag) + 1]


class Handler(BaseHTTPRequestHandler):
    answered = 0
    engine_dead = False

    def do_GET(self):
        self.send(503 if Handler.engine_dead else 200, {})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if Handler.answered and MODE in ("dies", "engine_dies"):
            print(FAILURES["out_of_memory"])
            Handler.engine_dead = True
            return os._exit(1) if MODE == "dies" else self.send(500, {"error": {"message": "EngineDeadError"}})
        if request["model"] != argument("--served-model-name"):
            return self.send(404, {"error": {"message": "The model does not exist."}})
        if "--api-key" in sys.argv and self.headers["Authorization"] != f"Bearer {argument('--api-key')}":
            return self.send(401, {"error": "Unauthorized"})
        Handler.answered += 1
        return self.send(200, {"choices": [{"finish_reason": "stop", "message": {"content": "Yes <DONE>"}}]})

    def send(self, status, payload):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(payload).encode())

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    signal.alarm(120)
    worker = subprocess.Popen([sys.executable, "-I", "-S", "-c", DEAF_WORKER])
    start = {"argv": sys.argv[1:], "pids": [os.getpid(), worker.pid], "stats": os.environ.get("VLLM_NO_USAGE_STATS")}
    with Path(os.environ["STAND_IN_STARTS"]).open("a") as starts:
        print(json.dumps(start), file=starts)
    print("non-default args:", sys.argv[1:])
    print("Loading safetensors checkpoint shards: 50% Completed", end="\r")
    if MODE in FAILURES:
        sys.exit(f"{FAILURES[MODE]}\nRuntimeError: Engine core initialization failed. See root cause above.")
    time.sleep(100 if MODE == "stuck" else 0.1)
    ThreadingHTTPServer((argument("--host"), int(argument("--port"))), Handler).serve_forever()
