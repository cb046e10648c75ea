"""The calibration's lavaan and mmrm columns beside the programs themselves, on the first studies of six of its cells.

python -m benchmarks.calibration_peers [STUDIES A CELL]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.calibration import PEER_KEYS, estimator_of
from benchmarks.calibration_cells import CELLS, Cell
from benchmarks.timing import print_header, print_row, run_r, scratch
from fimlreport.simulation.two_arm import two_arm_simulator
from fimlreport.spec.simulated_study import SimulatedStudy

CHOSEN = (
    *("10 people, 30% missing", "40 people, 4 outcomes, 40%", "200 people, 60%"),
    *("20 people, 4 visits, 30% dropout", "30 people, 6 visits, 40% dropout", "Skewed, 40 people"),
)


def both(cell: Cell, peer: str, studies: int) -> tuple[np.ndarray, np.ndarray]:
    """(studies, 3) twice: our estimate, standard error and df, and the program's, which are NaN without R."""
    simulator = two_arm_simulator(SimulatedStudy(**cell.model), cell.analysis)
    y = next(simulator.batches(cell.replicates, cell.seed()))[:studies]
    ours = estimator_of(peer, simulator, cell.analysis)(y)
    study, who = np.indices(y.shape[:2]).reshape(2, -1)
    table = pd.DataFrame(y.reshape(len(who), -1)).add_prefix("y").assign(study=study, id=who, arm=who % 2)
    with scratch() as folder:
        table.to_csv(Path(folder, "table.csv"), index=False)
        theirs = run_r("calibration.R", peer, Path(folder, "table.csv")) or ["nan"] * (3 * studies)
    found = np.column_stack([ours.estimate[:, -1], np.sqrt(ours.variance[:, -1]), ours.df[:, -1]])
    return found, np.array(theirs, float).reshape(-1, 3)


def main(studies: int = 8) -> None:
    print_header("program", "studies", "it fitted", "estimate, in SEs", "standard error", "df")
    for peer in PEER_KEYS:
        ours, theirs = np.hstack([both(cell, peer, studies) for cell in CELLS if cell.name in CHOSEN])
        fitted = ~np.isnan(theirs).any(axis=1)
        own, other = ours[fitted], theirs[fitted]
        with np.errstate(invalid="ignore"):
            gaps = np.where(own == other, 0, np.abs(own - other) / other[:, [1, 1, 2]])
        largest = [f"{gap:.0e}" for gap in gaps.max(axis=0)] if fitted.any() else [None] * 3
        print_row(peer, len(ours), fitted.sum(), *largest)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
