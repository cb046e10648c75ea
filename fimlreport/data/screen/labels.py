"""A feature's label is its gene or protein name. Labels link layers whose features have different ids."""

from collections.abc import Mapping

import pandas as pd

from fimlreport.notes import Note, counted, info


def link_by_label(by_layer: dict[str, dict[str, str]], labels: Mapping[str, str]) -> list[Note]:
    """Give features of one gene in different layers that gene's name, in place, and say how many there were.

    `by_layer` maps each layer's names to its columns. Where a layer has several features of a gene, as isoforms are,
    one is linked: the first that is of that gene alone.
    """
    layers_of: dict[str, set[str]] = {}
    label_of: dict[str, str] = {}
    for layer, columns in by_layer.items() if len(by_layer) > 1 else ():
        for name, column in columns.items():
            layers_of.setdefault(name, set()).add(layer)
            if column in labels and " " not in labels[column].replace("; ", ""):  # a description names no one gene
                label_of.setdefault(name, labels[column])
    genes: dict[str, list[str]] = {}
    for name in sorted(
        layers_of if label_of else (), key=lambda name: (name in label_of, ";" in label_of.get(name, ""))
    ):
        genes.setdefault(leading(label_of.get(name, name)).casefold(), []).append(name)
    renamed: dict[str, str] = {}
    apart = 0
    for names in (names for names in genes.values() if len(names) > 1 and names[-1] in label_of):
        linked = names[:1]
        for name in names[1:]:
            if all(layers_of[name].isdisjoint(layers_of[other]) for other in linked):
                linked.append(name)
        if len(linked) > 1:
            gene = leading(label_of.get(linked[0], linked[0]))
            renamed |= dict.fromkeys(linked, gene if gene in linked or gene not in layers_of else linked[0])
            apart += len(names) - len(linked)
    if not renamed:
        return []
    for layer, columns in by_layer.items():
        by_layer[layer] = {renamed.get(name, name): column for name, column in columns.items()}
    message = f"Layers were linked by gene or protein name for {counted(len(set(renamed.values())), 'feature')}."
    if apart:
        message += f" A further {apart:,}, with the same name as one of those, stay apart; 'feature_map' can link them."
    return [info("linked_by_label", message)]


def leading(label: str) -> str:
    """Return the first of a protein group's names."""
    return label.partition(";")[0].strip()


def feature_labels(columns: pd.DataFrame, labels: Mapping[str, str]) -> "pd.Series[str]":
    """Label each row of `columns` from the first layer that has a label for it, or else with its own name."""
    found = [next((labels[column] for column in row if column in labels), name) for name, *row in columns.itertuples()]
    return pd.Series(found, columns.index, object)
