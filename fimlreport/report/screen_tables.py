"""A screen's numeric output files."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.display.spreadsheet import to_csv
from fimlreport.report.tables import accounts, results_json
from fimlreport.screening.analysis import Screening


def screen_files(screening: Screening) -> dict[str, bytes]:
    relations = {"relations.csv": to_csv(screening.relations)} if len(screening.relations) else {}
    return relations | {
        "estimates.csv": to_csv(screening.estimates),
        "estimates.parquet": _to_parquet(screening.estimates),
        "features.csv": to_csv(screening.statuses),
        "hits.csv": to_csv(screening.all_hits),
        "presence.csv": to_csv(screening.detection.presence),
        "results.json": results_json(screening, _record),
    }


def _to_parquet(table: pd.DataFrame) -> bytes:
    """Return the table as Parquet. Estimates seldom repeat, so no time is spent on a dictionary of them."""
    repeating = [str(name) for name, kind in table.dtypes.items() if kind.kind != "f"]
    return table.to_parquet(index=False, use_dictionary=repeating)


def _record(screening: Screening) -> dict[str, Any]:
    panel = screening.panel
    statuses = screening.statuses
    fits = dict[str, Any]()
    if "fiml" in screening.fits.methods:
        grid = screening.fits.grids["fiml"]
        priors = [
            {"layer": layer, "time": time, "term": term, "df": prior.df, "variance": prior.variance}
            for (layer, time, term), prior in zip(grid.labels, grid.priors, strict=False)  # blocks leave none
            if prior.df
        ]
        counts = statuses["status"].value_counts().to_dict()
        fits["fiml"] = {"converged": "not converged" not in counts, "statuses": counts, "priors": priors}
    if screening.fits.curves:
        curves = [
            dict(zip(("layer", "time"), panel.slots[slot], strict=True))
            | {"midpoint": np.nanmean(own.midpoints), "width": own.curve.width, "floor": own.curve.floor}
            for slot, own in screening.fits.curves.items()
            if own.midpoints is not None
        ]
        fits["detection_curve"] = {"curves": curves}
    if screening.fits.kernels:
        fits["fiml_auxiliary"] = {"borrowing": screening.borrowing.to_dict("records")}
    return {
        "primary": screening.fits.methods[-1],
        **accounts(panel),
        "features": len(statuses),
        "layers": screening.detection.layers.drop(columns=["not_run"] if panel.series else []).to_dict("records"),
        "normalise": {layer: screening.features.normalisation.get(layer, "none") for layer in panel.outcomes},
        "hits": screening.hit_counts.to_dict("records"),
        "fits": fits,
        "little_test": None,
        "tipping_points": [],
        "notes": [asdict(note) for note in screening.notes],
        "provenance": screening.fits.provenance,
    }
