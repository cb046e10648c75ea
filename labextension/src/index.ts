/** The Launcher card, the file browser's menu entries, and the start-up that `fimlreport lab` asks for. */

import { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { PageConfig, PathExt } from '@jupyterlab/coreutils';
import { IFileBrowserFactory } from '@jupyterlab/filebrowser';
import { ILauncher } from '@jupyterlab/launcher';
import { INotebookTracker } from '@jupyterlab/notebook';
import { LabIcon } from '@jupyterlab/ui-components';

import { explore, runIfWaiting } from './explore';
import { allowDownloads, openReportsOf, runReport } from './report';

const DATA_FILE = /\.((csv|tsv|txt|tab)(\.gz)?|xlsx|xlsm|xlsb|xls|ods|sav|zsav|por|dta|sas7bdat|xpt|parquet|pq|h5ad|h5mu)$/i;
const STUDY_FILE = /\.ya?ml$/i;
const FILE_ITEM = '.jp-DirListing-item[data-isdir="false"]';

// A table with holes.
const icon = new LabIcon({
  name: 'fimlreport:icon',
  svgstr:
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" width="16">' +
    '<path fill="#2E8BC9" d="M2 2h6v6H2zM9 2h6v6H9zM16 2h6v6h-6zM2 9h6v6H2zM16 9h6v6h-6zM2 16h6v6H2zM9 16h6v6H9z"/>' +
    '<path fill="none" stroke="#D55E00" d="M9.5 9.5h5v5h-5zM16.5 16.5h5v5h-5z"/></svg>'
});

function activate(
  app: JupyterFrontEnd,
  browsers: IFileBrowserFactory | null,
  notebooks: INotebookTracker | null,
  launcher: ILauncher | null,
  palette: ICommandPalette | null
): void {
  const selected = () => browsers?.tracker.currentWidget?.selectedItems().next().value?.path ?? '';
  const onFile = (command: string, label: string, kinds: RegExp[], run: typeof runReport) => {
    app.commands.addCommand(command, {
      label,
      icon,
      isVisible: () => kinds.some(kind => kind.test(selected())),
      execute: () => run(app, PathExt.dirname(selected()), PathExt.basename(selected()))
    });
    app.contextMenu.addItem({ command, selector: FILE_ITEM, rank: 2.5 });
  };
  onFile('fimlreport:explore-file', 'Explore missing data', [DATA_FILE, STUDY_FILE], explore);
  onFile('fimlreport:report', 'Run FIML report', [STUDY_FILE], runReport);

  const command = 'fimlreport:explore';
  app.commands.addCommand(command, {
    label: 'Explore missing data',
    caption: 'Choose a data file, change an assumption, and see the answer',
    icon,
    execute: ({ cwd }) => explore(app, String(cwd ?? browsers?.tracker.currentWidget?.model.path ?? ''))
  });
  launcher?.add({ command, category: 'Notebook', rank: 10 });
  palette?.addItem({ command, category: 'FIML report' });

  notebooks?.widgetAdded.connect((_, panel) => {
    panel.sessionContext.kernelChanged.connect((_, { newValue: kernel }) => {
      if (kernel) {
        openReportsOf(app, kernel, () => PathExt.dirname(panel.context.path));
      }
    });
    void runIfWaiting(panel);
  });
  // Otherwise a key pressed in a menu or on the slider is a notebook shortcut, and X cuts the explorer's cell.
  document.addEventListener('focusin', ({ target }) => {
    if (target instanceof Element && target.closest('.fiml-explorer')) {
      target.setAttribute('data-lm-suppress-shortcuts', 'true');
    }
  });
  allowDownloads(app);
  void app.restored.then(() => startOnce(app));
}

/** The request comes in the server's page configuration, never in the address: a link must not run anything. */
async function startOnce(app: JupyterFrontEnd): Promise<void> {
  const request = PageConfig.getOption('fimlreportStart');
  if (!request) {
    return;
  }
  const { launch, folder, file } = JSON.parse(request) as Record<string, string>;
  if (localStorage.getItem('fimlreport:launch') !== launch) {
    localStorage.setItem('fimlreport:launch', launch); // reloading the page must not make another notebook
    await explore(app, folder, file);
  }
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'fimlreport:plugin',
  description: 'Explore missing data and run FIML reports.',
  autoStart: true,
  optional: [IFileBrowserFactory, INotebookTracker, ILauncher, ICommandPalette],
  activate
};

export default plugin;
