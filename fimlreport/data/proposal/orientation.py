"""Tell a table of features, with a row for each gene or protein, from a table of people."""

import re

from fimlreport.data.proposal import roles
from fimlreport.data.proposal.roles import ColumnProfile
from fimlreport.errors import InputError
from fimlreport.io import RawTable
from fimlreport.io.matrix import NOT_A_SAMPLE, feature_place
from fimlreport.spec.text import squeeze

FEATURE_HEADING = re.compile(
    r"((pg|pep|eg|fg) )?((stripped|modified|annotated) )?"  # as Spectronaut heads them
    r"(gene|feature|protein|probe( ?set)?|transcript|metabolite|analyte|marker|symbol|peptide|precursor|compound|lipid"
    r"|sequence|accession|uniprot|ensembl( gene)?|biochemical|mi ?rna|cpg|otu|asv|taxon)s?"
    r"( ?(ids?|names?|symbols?|groups?|sequence|accessions?))?|id ref"
)
ACCESSION = re.compile(
    r"(ENS[A-Z]*\d{11}|FBgn\d{7}|AT\dG\d{5}|[NX][MRP]_\d{6}|HMDB\d{5}|cg\d{8}|ILMN_\d|hsa-|(sp|tr)\|).*|\d+_(\w_)?at"
    r"|([OPQ]\d[A-Z\d]{3}\d|[A-NR-Z]\d([A-Z][A-Z\d]{2}\d){1,2})([-;].*)?"
)
FEWEST_SAMPLES = 3
MANY = 100  # rows, from which the look of their names is evidence


def feature_column(table: RawTable, profiles: list[ColumnProfile]) -> str | None:
    """Return the heading of the column that names the rows, if the rows are features. It may be empty."""
    if any(roles.names_a_unit(each.words) and each.share < 1 for each in profiles):
        _refuse_long_table(table, profiles)
        return None
    rows = len(table.lines)
    distinct = [each for each in profiles[:8] if each.share < 0.5 and 2 * len(each.texts) > rows]
    named = [each for each in distinct if FEATURE_HEADING.fullmatch(each.words)]
    named += [each for each in distinct if _are_accessions(each.texts)]
    if named:
        _refuse_results(table, named[0].name)
        return max(named, key=lambda each: len(each.texts)).name
    first = feature_place(table)
    rest = table.header[first + 1 :]
    if len(rest) < FEWEST_SAMPLES or table.numeric[first] or not all(table.numeric[first + 1 :]):
        return None
    # Samples' names differ in their digits alone, and features' do not.
    down = _share_of_wordings(table.texts(first))
    across = _share_of_wordings(list(rest))
    if not table.header[first]:
        return "" if across < down else None
    return table.header[first] if rows >= MANY and rows > len(rest) and down > 0.3 and across <= 0.5 else None


def _share_of_wordings(names: list[str]) -> float:
    return len({re.sub(r"\d", "", name) for name in names}) / len(names)


def _are_accessions(texts: tuple[str, ...]) -> bool:
    """Tell whether names are a database's. P00001, P00002 and so on are patients, though UniProt has them too."""
    some = texts[:: len(texts) // 200 + 1]
    numbered = all(re.fullmatch(r"[A-Z]\d{5}", text) and text[0] == some[0][0] for text in some)
    return not numbered and sum(bool(ACCESSION.fullmatch(text)) for text in some) > 0.8 * len(some)


def _refuse_results(table: RawTable, heading: str) -> None:
    titles = [title for title, numeric in zip(table.header, table.numeric, strict=True) if numeric and title]
    if sum(not NOT_A_SAMPLE.fullmatch(squeeze(title)) for title in titles) < FEWEST_SAMPLES:
        raise InputError(
            f"{table.name} has a row for each {heading}, but no column for each sample, so it looks like a table of"
            " results or of annotation. Give the table of measurements."
        )


def _refuse_long_table(table: RawTable, profiles: list[ColumnProfile]) -> None:
    """Refuse a row for each sample and feature, whose rows would pass for so many participants."""
    for each in profiles:
        repeats = roles.MOST_LEVELS < len(each.texts) <= len(each.places) / FEWEST_SAMPLES
        if repeats and each.is_full and FEATURE_HEADING.fullmatch(each.words) and each.share < 0.5:
            units = [unit for unit in profiles if roles.names_a_unit(unit.words)]
            if not any(roles.is_constant_within(each, unit) for unit in units):
                raise InputError(
                    f"{table.name} has a row for each {units[0].name} and {each.name}. Give each {each.name} a"
                    " column of its own, with pandas.pivot or a spreadsheet's pivot table."
                )
