"""What the private kernel runs: ipykernel, which clears up and ends if the process that started it is killed.

Its arguments are that process's id, the scratch folder, and then ipykernel's own.
"""

import os
import sys

from fimlreport.processes import when_gone

# Run in place of the kernel, so that none of its threads writes into the folder while it is removed.
CLEAR_UP = "import os, shutil, signal, sys; shutil.rmtree(sys.argv[1], True); os.killpg(os.getpid(), signal.SIGTERM)"

if __name__ == "__main__":
    parent = int(sys.argv.pop(1))
    scratch = sys.argv.pop(1)
    if os.name == "posix":
        del os.environ["JPY_PARENT_PID"]  # ipykernel would watch it too, and leave the folder, which may hold the data
        when_gone(parent, lambda: os.execv(sys.executable, [sys.executable, "-I", "-c", CLEAR_UP, scratch]))

    from ipykernel.kernelapp import IPKernelApp

    IPKernelApp.launch_instance()
