"""A private kernel in this Python environment. A user's own `python3` kernel is often another one."""

import logging
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from fimlreport.errors import RunError
from fimlreport.processes import seen_through

LONGEST_SOCKET_PATH = 100
QUIET = logging.Logger(__name__, logging.CRITICAL)  # the manager logs a traceback of each error that it raises
OPTIONS = [
    "--IPKernelApp.ignore_cwd=True",
    "--IPKernelApp.exec_lines=import fimlreport.api.study, fimlreport.display.figures.forest",
    "--HistoryManager.enabled=False",
]


class _Manager(AsyncKernelManager):
    @property
    def kernel_spec(self) -> KernelSpec:
        return KernelSpec(language="python", metadata={"supported_encryption": ["curve"]})

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        """As it is: Jupyter would fill in braces in the path of the environment."""
        own = ["fimlreport.report.kernel_process", str(os.getpid()), os.path.dirname(self.connection_file)]
        return [sys.executable, "-P", "-m", *own, "-f", self.connection_file, *OPTIONS]

    async def end(self) -> None:
        """Not by killing its whole group: joblib's helpers there pass over SIGTERM, to remove its semaphores."""
        provisioner: Any = self.provisioner
        if self.has_kernel:
            await provisioner.send_signal(signal.SIGTERM)
            provisioner.process.kill()
            provisioner.process.wait()
            await provisioner.wait()
        await self.cleanup_resources()


@contextmanager
def private_kernel(scratch: Path) -> Iterator[AsyncKernelManager]:
    """Start a kernel without waiting for it, and leave no process behind.

    `scratch` is a private folder for all its files, which the kernel removes if this process is killed.
    """
    with seen_through(_started(scratch.absolute())) as manager:
        yield manager


@contextmanager
def _started(scratch: Path) -> Iterator[AsyncKernelManager]:
    # Socket files in that folder, where they can be had: another process may take a port before the kernel binds it.
    sockets = scratch / "k"
    local = os.name == "posix" and len(os.fsencode(sockets)) < LONGEST_SOCKET_PATH
    channel = {"transport": "ipc", "ip": str(sockets)} if local else {"transport_encryption": "auto"}
    manager = _Manager(connection_file=str(scratch / "kernel.json"), log=QUIET, **channel)
    environment = os.environ | {"IPYTHONDIR": str(scratch / "ipython"), "TMPDIR": str(scratch)}
    try:
        try:
            run_sync(manager.start_kernel)(env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        except OSError as error:
            raise RunError(
                f"Cannot start a kernel in the temporary folder {scratch.parent}: {error.strerror}."
            ) from None
        yield manager
    finally:
        run_sync(manager.end)()
