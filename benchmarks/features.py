"""Each feature through each interface, at sizes that rise tenfold, in elapsed seconds.

python -m benchmarks.features [--sizes 600,6000,60000] [--seed N] [WORD ...]

Python is the feature's own call, from a DataFrame. The others start from a Parquet file and run every default method.
The explorer's time is the kernel's, from a changed key to the Summary tab's HTML. WORDs choose among the features.
"""

import argparse
import time
from pathlib import Path

import fimlreport
from benchmarks.recipes import RECIPES, Recipe
from benchmarks.timing import COMMAND, cpu_seconds, print_header, print_row, scratch, wall_seconds


def explorer_seconds(study: fimlreport.Study) -> float:
    explorer = fimlreport.explore(study)
    explorer.change()
    start = time.perf_counter()
    explorer.change(**{"moderate": False} if study.spec.screen else {"degrees_of_freedom": "normal"})
    return time.perf_counter() - start


def measure(recipe: Recipe, size: int, seed: int) -> list[float]:
    table = recipe.table(size, seed)
    python = cpu_seconds(lambda: recipe.call(fimlreport.Study(table, **recipe.keys)), budget=0.5)
    with scratch() as name:
        table.to_parquet(data := Path(name, "data.parquet"))
        (study := fimlreport.Study(data, **recipe.keys)).save(file := Path(name, "study.yaml"))
        commands = (wall_seconds([COMMAND, verb, file, "-o", Path(name, verb)], runs=1) for verb in ("fit", "run"))
        return [python, *commands, explorer_seconds(study)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--sizes", default="600,6000,60000")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print_header("feature", "Python", "`fit`", "`run`", "explorer")
    for name, recipe in RECIPES.items():
        if any(word in name for word in options.words):
            found = [measure(recipe, int(size), options.seed) for size in options.sizes.split(",")]
            print_row(
                name,
                *(" / ".join(f"{float(f'{each:.2g}'):g}" for each in column) for column in zip(*found, strict=True)),
            )


if __name__ == "__main__":
    main()
