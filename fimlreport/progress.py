"""How long work tells what it is doing."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # what is under way, and the share that is done


def unwatched(step: str, done: float) -> None:
    """The progress of work that nobody watches."""
