"""Propose a study for a table: what `init` writes, and what the explorer starts from."""

from fimlreport.data.proposal.commented_file import write_proposal
from fimlreport.data.proposal.study import propose, propose_design, propose_for_frame

__all__ = ["propose", "propose_design", "propose_for_frame", "write_proposal"]
