"""The names by which a reader finds a feature. A report's page searches them by the same rule, in features.js."""

import re
from collections.abc import Mapping, Sequence

from fimlreport.data.screen.panel import FeaturePanel

BETWEEN_ENTRIES = re.compile(r";|,\s")  # a comma with no space after it belongs to a name, as in 1,3-diaminopropane


def search_names(features: FeaturePanel) -> dict[str, tuple[str, ...]]:
    """Return each feature's names, its label's first: those of every layer, with each member of a protein group."""
    dataset = features.keys.dataset
    prefixes = [f"{layer}." for layer in features.columns]
    names = {}
    for label, (feature, *columns) in zip(features.labels, features.columns.itertuples(), strict=True):
        texts = [label, feature]
        for prefix, column in zip(prefixes, columns, strict=True):
            texts += [dataset.labels.get(column, ""), column.removeprefix(prefix), dataset.other_names.get(column, "")]
        members = (member.strip() for text in dict.fromkeys(texts) for member in text.split(";"))
        names[feature] = tuple(dict.fromkeys(filter(None, members)))
    return names


def found_by(query: str, names: Mapping[str, Sequence[str]]) -> list[str]:
    """List the features that a query finds among their `search_names`, those with just such a name first.

    A feature is found if each word is part of one of its names, in any case. A list, as 'TP53, EGFR', finds each entry.
    So does a list of whole names with only spaces or commas between them, which is how a column is pasted.
    """
    entries = [words for entry in BETWEEN_ENTRIES.split(query.lower()) if (words := entry.split())]
    whole = {" ".join(words) for words in entries}.union(re.findall(r"[^\s,;]+", query.lower()))
    exact: list[str] = []
    partial: list[str] = []
    for feature, own in names.items():
        text = "\n".join(own).lower()
        if not whole.isdisjoint(text.split("\n")):
            exact.append(feature)
        elif not entries or any(all(word in text for word in words) for words in entries):
            partial.append(feature)
    return exact + partial
