"""The parts of the section, in order. Each yields nothing where it does not apply."""

from fimlreport.display.sections.sensitivity.association import delta_in_association
from fimlreport.display.sections.sensitivity.delta import delta_adjustment
from fimlreport.display.sections.sensitivity.reference_based import reference_based
from fimlreport.display.sections.sensitivity.selection import selection_model

PARTS = (delta_adjustment, delta_in_association, reference_based, selection_model)
