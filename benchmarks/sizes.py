"""With BENCHMARK_TINY=1 every benchmark shrinks its work, so that a test can show that it still runs."""

import os


def is_tiny() -> bool:
    return bool(os.environ.get("BENCHMARK_TINY"))


def sized(count: int, tiny: int) -> int:
    """Return `count`, or at most `tiny` in a tiny run."""
    return min(count, tiny) if is_tiny() else count
