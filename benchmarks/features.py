"""Each feature through each interface, at sizes that rise tenfold, in CPU seconds.

python -m benchmarks.features [--sizes 600,6000] [--through Python,fit,run,explorer] [--seed N] [WORD ...]

Python is the feature's own call, from a DataFrame. The others start from a Parquet file and run every default method.
An instrument's export is read from CSV by all. The explorer's time is the kernel's, from a changed key to the Summary
tab's HTML. WORDs choose among the features.
"""

import argparse
import time
from pathlib import Path

import fimlreport
from benchmarks.recipes import RECIPES, Recipe
from benchmarks.timing import COMMAND, command_seconds, cpu_seconds, print_header, print_row, scratch


def explorer_seconds(study: fimlreport.Study) -> float:
    explorer = fimlreport.explore(study)
    explorer.change()
    start = time.process_time()
    explorer.change(**{"moderate": False} if study.spec.screen else {"degrees_of_freedom": "normal"})
    return time.process_time() - start


def measure(recipe: Recipe, size: int, seed: int, interfaces: list[str]) -> list[float]:
    table = recipe.table(size, seed)
    with scratch() as name:
        keys = recipe.keys_with_export(size, seed, Path(name))
        table.to_parquet(data := Path(name, "data.parquet"))
        (study := fimlreport.Study(data, **keys)).save(file := Path(name, "study.yaml"))
        clocks = {
            "Python": lambda: cpu_seconds(lambda: recipe.call(fimlreport.Study(table, **keys)), budget=0.2),
            "fit": lambda: command_seconds([COMMAND, "fit", file, "-o", Path(name, "fit")], runs=1),
            "run": lambda: command_seconds([COMMAND, "run", file, "-o", Path(name, "run")], runs=1),
            "explorer": lambda: explorer_seconds(study),
        }
        return [clocks[interface]() for interface in interfaces]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--sizes", default="600,6000")
    parser.add_argument("--through", default="Python,fit,run,explorer")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    interfaces = options.through.split(",")
    print_header("feature", *interfaces)
    for name, recipe in RECIPES.items():
        if any(word in name for word in options.words):
            found = [measure(recipe, int(size), options.seed, interfaces) for size in options.sizes.split(",")]
            print_row(
                name,
                *(" / ".join(f"{float(f'{each:.2g}'):g}" for each in column) for column in zip(*found, strict=True)),
            )


if __name__ == "__main__":
    main()
