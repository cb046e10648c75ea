"""A private kernel in this Python environment. A user's own `python3` kernel is often another one."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

LONGEST_SOCKET_PATH = 100
ARGUMENTS = [
    *(sys.executable, "-P", "-m", "ipykernel", "-f", "{connection_file}"),
    "--IPKernelApp.ignore_cwd=True",
    "--IPKernelApp.exec_lines=import fimlreport.api.study, fimlreport.display.figures.forest",
    "--HistoryManager.enabled=False",
]


class _Manager(AsyncKernelManager):
    @property
    def kernel_spec(self) -> KernelSpec:
        return KernelSpec(argv=ARGUMENTS, language="python", metadata={"supported_encryption": ["curve"]})


@contextmanager
def private_kernel(scratch: Path) -> Iterator[AsyncKernelManager]:
    """Start a kernel without waiting for it, and leave no process behind. `scratch` is a private folder."""
    # Socket files in that folder, where they can be had: another process may take a port before the kernel binds it.
    sockets = scratch / "k"
    local = os.name == "posix" and len(os.fsencode(sockets)) < LONGEST_SOCKET_PATH
    channel = {"transport": "ipc", "ip": str(sockets)} if local else {"transport_encryption": "auto"}
    manager = _Manager(connection_file=str(scratch / "kernel.json"), **channel)
    environment = os.environ | {"IPYTHONDIR": str(scratch / "ipython")}
    run_sync(manager.start_kernel)(env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield manager
    finally:
        run_sync(manager.shutdown_kernel)(now=True)
