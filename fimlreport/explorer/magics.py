"""`%load_ext fimlreport` gives `%fiml_explore` and `%fiml_report`."""

from pathlib import Path
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_magic, magics_class, no_var_expand

from fimlreport.api.study import Screen, Study
from fimlreport.errors import InputError, RunError
from fimlreport.explorer.app import Explorer, explore
from fimlreport.explorer.reports import make_and_open, notebook_path, report_folder
from fimlreport.progress import long_work
from fimlreport.spec.study_file import is_study_file, load_spec


@magics_class
class FimlMagics(Magics):
    """A line is never evaluated or expanded: a name is looked up, and anything else is a path."""

    def _named(self, word: str) -> Any:
        names = self.shell.user_ns if self.shell else {}
        return names[word] if word in names else Path(word)

    @no_var_expand
    @line_magic
    def fiml_explore(self, line: str) -> Explorer:
        """%fiml_explore [STUDY]: open the explorer on a variable, a data file or a study file."""
        return explore(self._named(_unquoted(line)) if line.strip() else None)

    @no_var_expand
    @line_magic
    def fiml_report(self, line: str) -> None:
        """%fiml_report STUDY [-o FOLDER]: make the report of a study file, a Study or an explorer, and open it."""
        word, _, out = line.partition(" -o ")
        given = self._named(_unquoted(word))
        try:
            study = given.study if isinstance(given, Explorer) else given
            if isinstance(study, Study | Screen):
                spec = study.spec
                frame = study._frame
                source = study._source
            elif isinstance(study, Path) and is_study_file(study):
                spec = load_spec(study)
                frame = None
                source = study
            else:
                raise InputError("Give a study file, a Study or an explorer: %fiml_report study.yaml [-o FOLDER]")
            folder = Path(_unquoted(out)).expanduser() if out.strip() else report_folder(source or Path("study"))
            with long_work() as progress:
                remarks = make_and_open(spec, folder, progress, frame, source)
        except (InputError, RunError) as error:
            raise UsageError(str(error)) from None
        print("\n".join([*remarks, f"Wrote {notebook_path(folder / 'report.html')}"]))


def _unquoted(text: str) -> str:
    """Strip any quotes. They are optional, since a path is the whole of its part of the line."""
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def load_ipython_extension(shell: Any) -> None:
    shell.register_magics(FimlMagics)
