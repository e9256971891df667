"""The script that runs llama.cpp's server for one model.

It reads its settings from stdin as a line of JSON, answers with a line of JSON on stdout once the model is loaded, and
exits when stdin closes. It has a process of its own because the server takes over the handlers of SIGINT and SIGTERM,
and because an unsupported CPU or a lack of memory kills the process that it runs in.
"""

import json
import os
import sys
import urllib.request
from typing import Any

BATCH = 128  # llama.cpp notices a cancelled request only between two batches of prompt tokens
ERRORS_ONLY = 1  # llama.cpp's log level
ALL_SAMPLING_SETTINGS = 0xFFFF  # a bit for each setting that the model file may not override


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    try:
        import xllamacpp  # type: ignore[import-untyped]
    except ImportError as error:
        _answer(import_error=str(error))
        return
    try:
        server = xllamacpp.Server(_configure(xllamacpp.CommonParams(), **settings))
    except RuntimeError:  # llama.cpp has written the reason to stderr
        sys.exit(1)
    _answer(url=server.listening_address, window=_window(server.listening_address, settings["key"]))
    sys.stdin.read()
    os._exit(0)  # a normal exit would wait for the reply in progress


def _configure(params: Any, path: str, window: int, key: str, threads: int | None) -> Any:
    params.model.path = path
    params.hostnames = ["127.0.0.1"]
    params.port = 0  # any free port
    params.api_keys = [key]
    params.ui = False
    params.verbosity = ERRORS_ONLY
    params.warmup = False
    params.n_ctx = window
    params.n_parallel = 1
    params.n_batch = params.n_ubatch = BATCH
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads or _threads()
    params.cache_ram_mib = 1024  # for the prompts of other tasks; the default is 8 GB
    params.enable_reasoning = 0
    params.default_template_kwargs = {"enable_thinking": "false"}
    params.sampling.temp = 0
    params.sampling.user_sampling_config = ALL_SAMPLING_SETTINGS
    return params


def _threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # On a larger machine, half are hyperthreads or efficiency cores, which slow the others down.
    return min(cores, max(4, cores // 2))


def _window(url: str, key: str) -> int:
    """The window in use: llama.cpp cuts the requested one down to the length that the model was trained on."""
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(f"{url}/props", headers={"Authorization": f"Bearer {key}"})
    with without_proxy.open(request) as response:
        return int(json.load(response)["default_generation_settings"]["n_ctx"])


def _answer(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


if __name__ == "__main__":
    main()
