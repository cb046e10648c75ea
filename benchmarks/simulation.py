"""CPU seconds of simulated fits beside lavaan, and of the sections that simulate or look ahead.

python -m benchmarks.simulation
"""

import time
from pathlib import Path

import pandas as pd

from benchmarks import workloads
from benchmarks.sizes import sized
from benchmarks.timing import cpu_seconds, print_header, print_row, run_r, scratch
from benchmarks.workloads import LAYERS, VISITS
from fimlreport import Plan, Simulator, Study
from fimlreport.simulation.examples import EXAMPLES


def beside_lavaan() -> None:
    table = workloads.layers(200, 4)
    simulator = Simulator.like(Study(table, **LAYERS))
    ours = cpu_seconds(lambda: simulator.performance(sized(1000, tiny=10), "fiml"))
    with scratch() as folder:
        table.to_csv(Path(folder, "table.csv"), index=False)
        lavaan = run_r("layers.R", "lavaan", Path(folder, "table.csv"))
    print_header("200 by 4, with 3 predictors", "1,000 studies drawn and fitted", "10 lavaan fits")
    print_row("", ours, lavaan and 10 * float(lavaan[0]))


def sections() -> None:
    studies = {
        f"demo {name}": (pd.DataFrame(EXAMPLES[name]().columns), EXAMPLES[name]().keys) for name in list(EXAMPLES)[:2]
    }
    for shape in ((60, 8), (500, 6), (1000, 10), (20_000, 4), (5000, 20), (200_000, 8)):
        studies["{:,} by {} layers".format(*shape)] = workloads.layers(*shape), LAYERS
    studies["800 by 8 visits"] = workloads.visits(800, 8), VISITS
    print_header("study", "replicates: fiml, mi, ipw", "own patterns", "what to measure next")
    for name, (table, keys) in list(studies.items())[: sized(len(studies), tiny=1)]:
        simulations = Study(table, **keys).analysis.simulations
        seconds = []
        for section in ("own_patterns", "next_assays"):
            start = time.process_time()
            found = getattr(simulations, section)
            seconds.append("left out" if hasattr(found, "reason") else time.process_time() - start)
        table = getattr(simulations.own_patterns, "table", None)
        counts = {} if table is None else dict(zip(table["method"], table["replicates"], strict=True))
        print_row(name, ", ".join(str(counts.get(method, 0)) for method in ("fiml", "mi", "ipw")), *seconds)


def plans() -> None:
    print_header("plan", "participants", "power (%)", "simulated", "Monte Carlo error")
    for keys in (
        {"effect": 1.2, "visits": 3, "correlation": 0.5, "dropout": 0.3},
        {"effect": 0.5, "visits": 4, "correlation": 0.6, "decay": 0.8, "dropout": 0.3},
        {"effect": 0.8, "visits": 6, "correlation": 0.8, "dropout": 0.5},
        {"effect": 1.0, "correlation": 0.8, "subset": 0.3},
        {"effect": 0.4, "correlation": 0.7, "subset": 0.25, "power": 0.9},
        {"effect": 2, "correlation": 0.8, "subset": 0.3},
        {"effect": 2, "visits": 5, "correlation": 0.6, "dropout": 0.3},
        {"effect": 3, "visits": 5, "correlation": 0.5, "dropout": 0.4},
    ):
        plan = Plan(**keys, replicates=sized(10_000, tiny=10))
        powers = (plan.power, plan.simulated["power"], plan.simulated["power_mcse"])
        flags = " ".join(f"--{key} {value}" for key, value in keys.items())
        print_row(f"`{flags}`", plan.participants, *(f"{100 * power:.1f}" for power in powers))


if __name__ == "__main__":
    for part in (beside_lavaan, sections, plans):
        part()
        print()
