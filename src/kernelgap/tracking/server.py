"""The MLflow UI, on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from kernelgap.errors import KernelgapError
from kernelgap.tracking import local
from kernelgap.tracking.store import Store

HOST, USUAL_PORT = "127.0.0.1", 5000
START_SECONDS = 120
RUNS_PAGE = "/#/experiments/{}/runs?workflowType=machine_learning"  # the front page is for language models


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
def serving(store: Store, port: int | None) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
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
        "--workers",
        "1",
        "--uvicorn-opts",
        "--log-level warning",
    ]
    if store.file:
        command += ["--no-serve-artifacts", "--default-artifact-root", local.artifact_root(store.file).as_uri()]
    # The URI goes in the environment, where `ps` does not show its password. The rest cuts the start from 26
    # s to 5 s.
    settings = {
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    server = subprocess.Popen(command, env=os.environ | settings, stdout=sys.stderr)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _answers(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise KernelgapError("The MLflow server did not start; its own messages are above")
            time.sleep(0.1)
        yield f"http://{HOST}:{port}", server
    finally:
        with suppress(psutil.NoSuchProcess):
            family = [parent := psutil.Process(server.pid), *parent.children(recursive=True)]
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.terminate()
            for survivor in psutil.wait_procs(family, timeout=5)[1]:
                survivor.kill()
