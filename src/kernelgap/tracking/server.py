"""MLflow's server: our own, for the UI on loopback, and a watch on the one that a sweep logs to."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import psutil

from kernelgap.errors import KernelgapError
from kernelgap.tracking import local
from kernelgap.tracking.secrets import redact_text
from kernelgap.tracking.store import Store
from kernelgap.tracking.views import HOST, USUAL_PORT, address_file

START_SECONDS = 120
PORTS = {"http": 80, "https": 443}


def _free_port(wanted: int | None) -> int:
    for port in [USUAL_PORT, 0] if wanted is None else [wanted]:
        with suppress(OSError, OverflowError), socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    raise KernelgapError(f"Port {wanted} is in use or not allowed. Give another --port")


def _answers(port: int) -> bool:
    with suppress(OSError), socket.create_connection((HOST, port), timeout=START_SECONDS) as connection:
        connection.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        return b" 200 " in connection.recv(64)
    return False


@contextmanager
def _advertised(store: Store, port: int) -> Iterator[None]:
    """So that the links which other commands print lead here."""
    if (file := address_file(store.uri)) is None or not os.access(file.parent, os.W_OK):
        yield
        return
    file.write_text(str(port))
    try:
        yield
    finally:
        file.unlink(missing_ok=True)


@contextmanager
def serving(store: Store, port: int | None) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Yield the address and the process once the server answers, and stop it afterwards."""
    port = _free_port(port)
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        HOST,
        "--port",
        str(port),
        "--app-name",
        "kernelgap",
        "--workers",
        "1",
        "--uvicorn-opts",
        "--log-level warning",
    ]
    if store.file:
        command += ["--no-serve-artifacts", "--default-artifact-root", local.artifact_root(store.file).as_uri()]
    # The URI goes in the environment, where `ps` does not show its password. The rest makes the start much quicker.
    settings = {
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    log = tempfile.TemporaryFile("w+")  # noqa: SIM115  # its routine errors would bury the link
    server = subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _answers(port):
            if server.poll() is not None or time.monotonic() > deadline:
                log.seek(0)
                raise KernelgapError(f"The MLflow server did not start:\n{log.read()[-1000:]}")
            time.sleep(0.1)
        with _advertised(store, port):
            yield f"http://{HOST}:{port}", server
    finally:
        log.close()
        with suppress(psutil.NoSuchProcess):
            family = [parent := psutil.Process(server.pid), *parent.children(recursive=True)]
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.terminate()
            for survivor in psutil.wait_procs(family, timeout=5)[1]:
                survivor.kill()


def _accepts(uri: str) -> bool:
    parts = urlsplit(uri)
    with suppress(OSError), socket.create_connection((parts.hostname, parts.port or PORTS[parts.scheme]), 5):
        return True
    return False


@contextmanager
def watching(uris: list[str]) -> Iterator[None]:
    """Say at once when a tracking server stops answering. A job finds that out only after its retries."""
    ended = threading.Event()

    def watch(uri: str) -> None:
        if not (was_up := _accepts(uri)):  # it is behind a proxy
            return
        while not ended.wait(1):
            if (up := _accepts(uri)) != was_up:
                news = "answers again" if up else "does not answer, so runs will fail. tracking.resume=true redoes them"
                print(f"The tracking server {redact_text(uri)} {news}.", file=sys.stderr, flush=True)
            was_up = up

    for uri in uris:
        if urlsplit(uri).scheme in PORTS:
            threading.Thread(target=watch, args=[uri], daemon=True).start()
    try:
        yield
    finally:
        ended.set()
