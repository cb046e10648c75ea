"""How the process ends. Not even `signal` is imported before `main` is ready for Ctrl-C."""

import sys


def main() -> None:
    """Exit status 2 for refused input, 1 for a run that failed, 130 for one that was interrupted."""
    asked: list[int] = []
    try:
        try:
            _stop_on_signals(asked)
            from fimlreport.cli.commands import app

            for stream in (sys.stdout, sys.stderr):
                stream.reconfigure(errors="replace")  # type: ignore[union-attr]
            app(prog_name="fimlreport")
        finally:
            _ignore_signals()
    except BaseException as error:  # an import or typer may have made an interruption into another exception
        if asked or isinstance(error, KeyboardInterrupt):
            _end("Interrupted. No file is half written.", 130)
        from fimlreport.errors import InputError, RunError

        if isinstance(error, InputError | RunError):
            _end(f"Error: {error}", 2 if isinstance(error, InputError) else 1)
        if isinstance(error, MemoryError):
            _end("Error: There is not enough memory. Earlier results are as they were.", 1)
        if isinstance(error, OSError):
            _end(f"Error: {error}", 1)
        raise


def _stop_on_signals(asked: list[int]) -> None:
    """Each raises KeyboardInterrupt. Python drops one that is raised in a finaliser, so an alarm raises it again."""
    import signal

    from fimlreport.processes import STOPS

    def insist(number: int, frame: object) -> None:
        signal.alarm(1)
        if sys.exception() is None:  # or else it is on its way out
            signal.raise_signal(asked[0])

    def stop(number: int, frame: object) -> None:
        asked.append(number)
        if sys.platform != "win32":
            signal.signal(signal.SIGALRM, insist)
            signal.alarm(1)
        raise KeyboardInterrupt

    sys.unraisablehook = lambda dropped: None if asked else sys.__unraisablehook__(dropped)
    for number in STOPS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)


def _ignore_signals() -> None:
    """All that is left is to say how it went and to exit."""
    import signal

    from fimlreport.processes import STOPS

    for number in (*STOPS, *([] if sys.platform == "win32" else [signal.SIGALRM])):
        signal.signal(number, signal.SIG_IGN)


def _end(message: str, status: int) -> None:
    from fimlreport.cli.output import complain, silence

    complain(message)
    silence(sys.stderr)  # libraries that were stopped midway complain as they are torn down
    sys.exit(status)
