"""One line each on what else a study asks: limits, correlations, subgroups, paths and a clinical association."""

import math
from collections.abc import Iterator

from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.sections.headline import finding_name, quoted
from fimlreport.display.sections.limits import limits_conclusion, shortcut_text
from fimlreport.display.sections.overview.conclusions import CHANGED, HOW_WRONG, what_it_is
from fimlreport.display.sections.relations import sentences
from fimlreport.notes import counted, listed
from fimlreport.record.counts import Counts
from fimlreport.record.findings import Finding
from fimlreport.record.relations import CorrelationFinding
from fimlreport.record.study import Record

MOST_SUBGROUPS = 3


def further_conclusions(record: Record) -> Iterator[tuple[str, str]]:
    """Yield each further question that the study asks, with its answer."""
    panel = record.panel
    if (finding := record.headline) and finding.censored and finding.shortcuts:
        yield "Did the assay's limits change it?", _limits(record.counts, finding)
    if tested := [each for each in record.relations.subgroups if not math.isnan(each.p_value)][:MOST_SUBGROUPS]:
        tests = listed(f"{words.p_phrase(each.p_value)} by {each.column}" for each in tested)
        is_clear = min(each.p_value for each in tested) < (1 - panel.spec.confidence) / len(record.relations.subgroups)
        yield "Does it differ between subgroups?", f"{'It seems to' if is_clear else 'Not clearly'}: {tests}."
    if path := next((each for each in record.relations.paths if each.slopes), None):
        question = "What goes through other outcomes?" if path.indirect else "What are the slopes?"
        yield question, sentences.path_answer(panel, path)
    if record.association and not record.is_about_association:
        finding = record.association[0]
        among = f", the clearest of {len(record.association)} terms" if len(record.association) > 1 else ""
        text = f"The {finding_name(panel, finding)} is {quoted(panel, finding)}{among}."
        yield "What goes with the clinical outcome?", text


def _limits(counts: Counts, finding: Finding) -> str:
    censored = finding.censored
    assert censored is not None
    furthest = max(finding.shortcuts, key=censored.gap_to)
    shortcut = shortcut_text(counts, furthest.method).replace(" them ", " values beyond them ")
    return (
        f"{limits_conclusion(finding)} {shortcut} gives {words.number(furthest.estimate, censored.se)}, and allowing"
        f" for the limits {words.number(censored.estimate, censored.se)}."
    )


def correlation_conclusions(record: Record, finding: CorrelationFinding) -> list[tuple[str, str]]:
    """Return the three conclusions of a study with no predictor, which leads with its strongest correlation."""
    panel = record.panel
    lead = finding.lead
    like = min(sentences.HUNDREDTHS, 10 * lead.se)
    question = f"Of {finding.count:,} correlations, what is the strongest?"
    what = f"The correlation of {correlation_name(panel, finding)} is {words.quoted(panel, lead, like)}."
    changed = "No: no value that it needs is missing."
    wrong = "That does not arise."
    if record.counts.has_gaps:
        wrong = "That is not examined for a correlation."
        changed = "Cannot tell: there is no other estimate to compare it with."
    if record.counts.has_gaps and (other := finding.comparison) and other.n_observed < lead.n:
        conclusion = words.change_answer(lead.gap_to(other), lead.excludes_zero != other.excludes_zero)
        having = "complete data" if other.method == "complete_case" else "both"
        who = counted(int(other.n_observed), "participant")
        changed = f"{conclusion[:-1]}: alone, the {who} with {having} give {words.estimate_text(other, like)}."
    said = [(question if finding.count > 1 else "What is the correlation?", what), (CHANGED, changed)]
    said.append((HOW_WRONG, wrong))
    if mean := record.headline:
        said.append(("And the mean?", what_it_is(record, mean)))
    return said


def correlation_name(panel: Panel, finding: CorrelationFinding) -> str:
    """Name a correlation's pair, as in 'rna and protein at month 6'."""
    return sentences.pair_text(panel, finding) + sentences.time_text(panel, finding.lead.time)
