"""The parts of the section, in order. Each yields nothing where it does not apply."""

from fimlreport.display.sections.sensitivity.association import delta_in_association
from fimlreport.display.sections.sensitivity.reference import reference_based
from fimlreport.display.sections.sensitivity.selection import selection_model
from fimlreport.display.sections.sensitivity.shifts import delta_adjustment

PARTS = (delta_adjustment, delta_in_association, reference_based, selection_model)
