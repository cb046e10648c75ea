"""The panels that stand for a study with `trend` and limits, once something is put in its censored cells."""

from dataclasses import replace

from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array


def with_series_values(panel: Panel, y: Array) -> Panel:
    """Return the panel with these values (outcomes, rows), which have no limits."""
    assert panel.series is not None
    series = replace(panel.series, y=y, censored=None)
    return replace(panel, y=series.first_values, series=series, censored=None)


def without_censored(panel: Panel) -> Panel:
    """Return the panel in which the values beyond a limit are missing."""
    assert panel.series is not None
    return with_series_values(panel, panel.series.measured)


def at_half_limit(panel: Panel) -> Panel:
    """Return the panel with half the limit for each value under it, and the limit itself for each value over it."""
    series = panel.series
    assert series is not None
    return with_series_values(panel, series.y + (series.censored.to_half if series.censored else 0))
