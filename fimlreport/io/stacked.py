"""Exports whose header has several rows become tables with one: Olink's wide form, Perseus and SomaScan."""

import io
import re
import warnings
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pandas as pd

from fimlreport.errors import InputError
from fimlreport.io.optional import library
from fimlreport.io.table import Expected, RawTable, check_shape
from fimlreport.notes import counted
from fimlreport.spec.source import Source
from fimlreport.spec.text import decode, squeeze, tidy

# Olink ends its wide export with these rows.
LIMIT_ROW = re.compile(
    r"(plate|max|below)?(lod|lql)(npx)?|[lu]loq|missing(data)?freq(uency)?|normali[sz]ation|assaywarning"
    r"|lowestquantifiablelevel|limitofdetection"
)
OLINK_HEAD = re.compile(rf"assay|uniprotid|olinkid|unit|{LIMIT_ROW.pattern}")
OLINK_NOT_ASSAYS = re.compile(r"plateid|qcwarning|qcdeviation.*")
PERSEUS_ROW = re.compile(r"#!\{(.*?)\}(.*)")
PERSEUS_COLUMN = re.compile(r"([TNCM])(?:: |\.\.)(.*)")  # R respells 'T: Genes' as 'T..Genes'


def unstack_olink(table: RawTable) -> RawTable | None:
    """Turn Olink's wide export into its long one. Return None for any other table.

    Rows for the panel, the assay and its ids stand over the samples, and rows of limits under them. After the assays
    come a column of plates and one of warnings for each panel.
    """
    if (first := table.find("Panel", "Assay")) is None:
        return None
    rows = table.frame.iloc[:10].to_numpy(object)
    top = list(takewhile(lambda row: OLINK_HEAD.fullmatch(squeeze(tidy(row[first]))), rows))
    head = {squeeze(tidy(row[first])): list(map(tidy, row)) for row in top}
    if "olinkid" not in head and table.foot is None:
        return None
    body = table.rows(slice(len(top), None)).not_empty()
    cells = body.frame.to_numpy(object)
    titles = head.get("assay", list(table.header))
    panels = table.header if "assay" in head else ("",) * len(titles)
    others = [at for at, title in enumerate(titles) if at != first and title]
    others = [at for at in others if not OLINK_NOT_ASSAYS.fullmatch(squeeze(titles[at]))]
    assays = [
        at for at in others if (head["olinkid"][at].startswith("OID") if "olinkid" in head else not _is_text(body, at))
    ]
    if not assays:
        return None
    body = body.rows(np.flatnonzero([any(map(tidy, row)) for row in cells[:, [first, *assays]]]))
    cells = body.frame.to_numpy(object)

    def of_panel(title: str) -> list[int | None]:
        """Find for each assay its own panel's column with this title."""
        found = [at for at, own in enumerate(titles) if squeeze(own) == squeeze(title)]
        by_panel = {panels[at]: at for at in found} if "assay" in head or len(found) == 1 else {}
        return [by_panel.get(panels[at]) for at in assays]

    def spread(places: list[int | None]) -> np.ndarray:
        return np.column_stack([np.full(len(cells), "") if at is None else cells[:, at] for at in places]).ravel()

    columns = {
        "SampleID": np.repeat(body.texts(first), len(assays)),
        "Assay": np.tile([titles[at] for at in assays], len(cells)),
        "OlinkID": np.tile([head.get("olinkid", titles)[at] for at in assays], len(cells)),
        "Quantified_value" if "unit" in head else "NPX": cells[:, assays].ravel(),
        "Plate ID": spread(of_panel("Plate ID")),
        "QC Warning": spread(of_panel("QC Warning")),
    }
    columns |= {titles[at]: np.repeat(cells[:, at], len(assays)) for at in others if at not in set(assays)}
    plates = np.array(list(map(tidy, columns["Plate ID"]))).reshape(len(cells), -1)
    foot = [*top, *([] if table.foot is None else table.foot.to_numpy(object))]
    names = [tidy(row[first]) for row in foot]
    for name, row in zip(names, foot, strict=True):
        if "LOD" in name:
            # A row that names plates holds for their samples alone.
            own = np.array(["" if at is None else tidy(row[at]) for at in of_panel("Plate ID")])
            applies = (plates == own) if own.any() else np.full(plates.shape, names.count(name) == 1)
            earlier = columns.get(name, np.full(plates.size, None))
            columns[name] = np.where(applies.ravel(), np.tile(row[assays], len(cells)), earlier)
    frame = pd.DataFrame(dict(enumerate(columns.values())))
    return replace(body, header=tuple(columns), frame=frame, lines=np.repeat(body.lines, len(assays)))


def _is_text(table: RawTable, place: int) -> bool:
    values, text = table.numbers_and_text(place)
    return bool(text.any() and np.isnan(values).all())


def unstack_perseus(table: RawTable) -> RawTable | None:
    """Read the types of a Perseus matrix's columns, and its groups of samples. Return None for any other table.

    Perseus writes rows such as '#!{Type}E' and '#!{C:Group}' under the header. Copied from its window, a matrix has
    headings such as 'T: Gene names' instead, and its main columns have no letter.
    """
    rows = {}
    top = table.frame.iloc[:1].to_numpy(object).ravel()
    starts = [at for at, cell in enumerate(top) if isinstance(cell, str) and PERSEUS_ROW.match(cell.strip())]
    for row in table.frame.iloc[:50].itertuples(index=False, name=None) if starts else ():
        cells = list(map(tidy, row))
        if not (match := PERSEUS_ROW.fullmatch(cells[starts[0]])):
            break
        cells[starts[0]] = match[2]
        rows[match[1]] = cells
    if "Type" not in rows and not re.search(r"(?m)^T(: |\.\.)(?i:.*(protein|gene|accession))", "\n".join(table.header)):
        return None
    lettered = [PERSEUS_COLUMN.fullmatch(title) for title in table.header]
    types = rows.get("Type") or [match[1] if match else "E" for match in lettered]
    main = [place for place, kind in enumerate(types) if kind in ("E", "Expression", "Main")]
    groups = {name[2:]: cells for name, cells in rows.items() if name[:2] in ("C:", "N:")}
    header = tuple(match[2] if match else title for match, title in zip(lettered, table.header, strict=True))
    annotations = pd.DataFrame(groups, range(len(header))).loc[main]
    return replace(table.rows(slice(len(rows), None)), header=header, annotations=annotations)


def read_adat(source: Source, expected: Expected) -> RawTable:
    """Read SomaScan's file with its maker's library, as a row for each reagent and a column for each sample."""
    name = source.file.name
    somadata = library("somadata", name)
    lines = decode(source.file.read_bytes())[0].splitlines()
    with warnings.catch_warnings(action="ignore"):  # of older forms, which the library converts
        text = io.StringIO("\n".join(line for line in lines if line.strip()))
        values, by_sample, by_reagent, _ = somadata.parse_file(text, compatibility_mode=True)
    if "SampleId" not in by_sample or "SeqId" not in by_reagent:
        raise InputError(f"{name} has no table with 'SampleId' and 'SeqId' after a line '^TABLE_BEGIN'.")
    samples = pd.DataFrame(by_sample)
    reagents = pd.DataFrame(by_reagent)
    check_shape(name, len(samples), len(reagents))
    kept = np.ones(len(samples), bool)
    if "SampleType" in samples and "controls" not in source.keep:
        kept = samples["SampleType"].str.casefold().isin(("sample", "")).to_numpy()
    samples = samples[kept].set_axis(np.arange(kept.sum()) + reagents.shape[1])
    frame = pd.concat([reagents, pd.DataFrame(np.array(values)[kept].T)], axis=1, ignore_index=True)
    header = (*reagents.columns, *map(tidy, samples["SampleId"]))
    table = RawTable(name, header, frame, np.arange(len(frame)) + 1, annotations=samples)
    message = f"Set aside from {name}: {counted(int((~kept).sum()), 'control sample')}. 'keep' restores them."
    return table if kept.all() else table.with_note("control_samples", message)
