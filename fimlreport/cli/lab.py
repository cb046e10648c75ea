"""`fimlreport lab`: JupyterLab, opened on the explorer."""

import glob
import json
import os
import secrets
from pathlib import Path
from typing import Annotated

import typer

from fimlreport.errors import InputError

FILE = typer.Argument(
    metavar="FILE", help="A study file, a table or a folder; this folder by default.", show_default=False
)


def lab(arguments: Annotated[list[str] | None, FILE] = None) -> None:
    """Explore a study by pointing and clicking, in JupyterLab.

    JupyterLab's own options may follow. Ctrl-C, twice, ends it.

    \b
    fimlreport lab data.csv
    fimlreport lab study.yaml --port=8899 --no-browser
    """
    options = list(arguments or ())
    path = Path(options.pop(0) if options and not options[0].startswith("-") else ".").resolve()
    if not path.exists():
        raise InputError(f"There is no {path}. Name a study file, a data file or a folder.")
    folder = path if path.is_dir() else path.parent
    root = Path.cwd() if folder.is_relative_to(Path.cwd()) else folder
    request = {
        "launch": secrets.token_hex(8),
        "folder": "/".join(folder.relative_to(root).parts),
        "file": "" if path.is_dir() else path.name,
    }
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # A user's own python3 kernel is often another environment.

    from jupyter_core.paths import jupyter_path
    from jupyterlab.labapp import LabApp

    own = [f"--ServerApp.root_dir={root}", "--MappingKernelManager.transport_encryption=auto"]
    # JupyterLab takes these folders for glob patterns, and so finds no extension in one whose path has brackets.
    patterns = (glob.escape(folder) for folder in jupyter_path("labextensions") if glob.escape(folder) != folder)
    own += [f"--LabApp.extra_labextensions_path={pattern}" for pattern in patterns]
    server = LabApp.initialize_server([*own, *options])  # type: ignore[no-untyped-call]
    server.web_app.settings["page_config_hook"] = lambda _, config: config | {"fimlreportStart": json.dumps(request)}
    server.start()
