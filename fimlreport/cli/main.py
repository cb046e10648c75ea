"""The entry point, which turns signals and errors into a message and an exit status."""

import signal
import sys
from _thread import interrupt_main
from contextlib import suppress
from threading import Timer
from typing import Any, NoReturn

from fimlreport.cli.output import silence
from fimlreport.errors import InputError, RunError
from fimlreport.notes import printable
from fimlreport.processes import STOP_SIGNALS
from fimlreport.startup import collect_rarely, defer_imports, keep_freed_memory


def main() -> None:
    """Run the command. Exit with status 2 for refused input, 1 for a failed run and 130 for an interrupted one."""
    received: list[signal.Signals] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(signal.Signals(number))
        sys.unraisablehook = interrupt_again
        raise KeyboardInterrupt

    def interrupt_again(dropped: Any) -> None:
        """Repeat an interruption that fell in a finaliser, where Python would print it and carry on."""
        if dropped.exc_type is KeyboardInterrupt:
            Timer(0.1, interrupt_main, received[:1]).start()

    try:
        try:
            _handle_stops(interrupt)
            collect_rarely()
            keep_freed_memory()
            defer_imports()
            from fimlreport.cli.commands import app

            for stream in (sys.stdout, sys.stderr):
                stream.reconfigure(errors="replace")  # type: ignore[union-attr]
            app(prog_name="fimlreport")
        finally:
            _handle_stops(signal.SIG_IGN)
    except BaseException as error:  # An import or typer may have turned an interruption into another exception.
        if received or isinstance(error, KeyboardInterrupt):
            _exit("Interrupted. No file is half written.", 130)
        if isinstance(error, InputError):
            _exit(f"Error: {error}", 2)
        if isinstance(error, RunError | OSError):
            _exit(f"Error: {error}", 1)
        if isinstance(error, MemoryError):
            _exit("Error: There is not enough memory. Earlier results are as they were.", 1)
        raise


def _handle_stops(handler: Any) -> None:
    for number in STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # Under nohup, SIGHUP stays ignored.
            signal.signal(number, handler)


def _exit(message: str, status: int) -> NoReturn:
    with suppress(OSError):  # The terminal may have gone.
        print(printable(message), file=sys.stderr, flush=True)
    silence(sys.stderr)  # Libraries that were stopped midway complain as they are torn down.
    sys.exit(status)
