"""The private kernel's program: ipykernel, which cleans up and ends if the process that started it is killed.

Its arguments are that process's id, the scratch folder, and then ipykernel's own.
"""

import os
import shutil
import signal
import sys
from pathlib import Path

from fimlreport.processes import when_gone
from fimlreport.progress import watched_by
from fimlreport.report.relay import writer
from fimlreport.startup import collect_rarely, defer_imports, keep_freed_memory, without_modules


def _clean_up(scratch: str) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    parent = int(sys.argv.pop(1))
    scratch = sys.argv.pop(1)
    if os.name == "posix":
        del os.environ["JPY_PARENT_PID"]  # ipykernel would watch it too, and leave the folder, which may hold the data.
        when_gone(parent, lambda: _clean_up(scratch))

    collect_rarely()
    keep_freed_memory()
    defer_imports()
    with without_modules("debugpy"), watched_by(writer(Path(scratch))):
        from ipykernel.kernelapp import IPKernelApp

        IPKernelApp.launch_instance()
