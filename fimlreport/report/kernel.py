"""A private kernel in this Python environment, and its temporary folder.

A user's own `python3` kernel is often another environment, so it is never used.
"""

import logging
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from fimlreport.atomic_files import in_temporary_folder
from fimlreport.processes import uninterrupted

LONGEST_SOCKET_PATH = 100
WITHHELD = "withheld.json"  # in the scratch folder: the keys that hold ids, with what may be shown in their place
REMARKS = "remarks.txt"  # in the scratch folder: lines that name samples, and so go to the terminal alone
QUIET = logging.Logger(__name__, logging.CRITICAL)  # The manager logs a traceback of each error that it raises.
OPTIONS = [
    "--IPKernelApp.ignore_cwd=True",
    "--IPKernelApp.exec_lines=import fimlreport.startup; fimlreport.startup.preload('fimlreport.api.study',"
    " 'fimlreport.display.figures.forest')",
    "--HistoryManager.enabled=False",
]


class _Manager(AsyncKernelManager):
    @property
    def kernel_spec(self) -> KernelSpec:
        return KernelSpec(language="python", metadata={"supported_encryption": ["curve"]})

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        """Return the command unformatted, since Jupyter would fill in any braces in the environment's path."""
        own = ["fimlreport.report.kernel_process", str(os.getpid()), os.path.dirname(self.connection_file)]
        return [sys.executable, "-P", "-m", *own, "-f", self.connection_file, *OPTIONS]

    async def terminate(self) -> None:
        """End the kernel by SIGTERM, which joblib's helpers outlive for long enough to remove their semaphores."""
        if self.has_kernel:
            await self.signal_kernel(signal.SIGTERM)
            await self.finish_shutdown(waittime=1, pollinterval=0.005)
        await self.cleanup_resources()


@contextmanager
def private_kernel(scratch: Path) -> Iterator[AsyncKernelManager]:
    """Start a kernel without waiting for it, and leave no process behind.

    `scratch` is a private folder for all its files, which the kernel removes if this process is killed.
    """
    scratch = scratch.absolute()
    # Socket files are preferred, because another process may take a port before the kernel binds it.
    sockets = scratch / "k"
    local = os.name == "posix" and len(os.fsencode(sockets)) < LONGEST_SOCKET_PATH
    channel = {"transport": "ipc", "ip": str(sockets)} if local else {"transport_encryption": "auto"}
    manager = _Manager(connection_file=str(scratch / "kernel.json"), log=QUIET, **channel)
    environment = os.environ | {"IPYTHONDIR": str(scratch / "ipython"), "TMPDIR": str(scratch)}
    try:
        with uninterrupted(), in_temporary_folder("start a kernel"):
            run_sync(manager.start_kernel)(env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        yield manager
    finally:
        with uninterrupted():
            run_sync(manager.terminate)()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private temporary folder. It may hold the data, so Ctrl-C does not cut its removal short."""
    with in_temporary_folder("write"):
        folder = TemporaryDirectory(prefix="fimlreport-", ignore_cleanup_errors=True)
    try:
        yield Path(folder.name)
    finally:
        with uninterrupted():
            folder.cleanup()
