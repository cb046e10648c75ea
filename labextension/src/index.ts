/** The Launcher card, the file browser's menu entries, and the start-up that `fimlreport lab` asks for. */

import { ILayoutRestorer, JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { PageConfig, PathExt } from '@jupyterlab/coreutils';
import { IFileBrowserFactory } from '@jupyterlab/filebrowser';
import { ILauncher } from '@jupyterlab/launcher';
import { INotebookTracker } from '@jupyterlab/notebook';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';

import { Explore, explorerTabs } from './explore';
import { icon } from './icon';
import { allowDownloads, openReportsOf, runReport } from './report';

const DATA_FILE = /\.((csv|tsv|txt|tab)(\.gz)?|xlsx|xlsm|xlsb|xls|ods|sav|zsav|por|dta|sas7bdat|xpt|parquet|pq|h5ad|h5mu)$/i;
const STUDY_FILE = /\.ya?ml$/i;
const FILE_ITEM = '.jp-DirListing-item[data-isdir="false"]';

function activate(
  app: JupyterFrontEnd,
  rendermime: IRenderMimeRegistry,
  restorer: ILayoutRestorer | null,
  browsers: IFileBrowserFactory | null,
  notebooks: INotebookTracker | null,
  launcher: ILauncher | null,
  palette: ICommandPalette | null
): void {
  const explore = explorerTabs(app, rendermime, restorer);
  const selected = () => browsers?.tracker.currentWidget?.selectedItems().next().value?.path ?? '';
  const onFile = (command: string, label: string, kinds: RegExp[], run: (folder: string, file: string) => unknown) => {
    app.commands.addCommand(command, {
      label,
      icon,
      isVisible: () => kinds.some(kind => kind.test(selected())),
      execute: () => run(PathExt.dirname(selected()), PathExt.basename(selected()))
    });
    app.contextMenu.addItem({ command, selector: FILE_ITEM, rank: 2.5 });
  };
  onFile('fimlreport:explore-file', 'Explore missing data', [DATA_FILE, STUDY_FILE], explore);
  onFile('fimlreport:report', 'Run FIML report', [STUDY_FILE], (folder, file) => runReport(app, folder, file));

  const command = 'fimlreport:explore';
  app.commands.addCommand(command, {
    label: 'Explore missing data',
    caption: 'Choose a data file, change an assumption, and see the answer',
    icon,
    execute: ({ cwd }) => explore(String(cwd ?? browsers?.tracker.currentWidget?.model.path ?? ''))
  });
  launcher?.add({ command, category: 'Notebook', rank: 10 });
  palette?.addItem({ command, category: 'FIML report' });

  notebooks?.widgetAdded.connect((_, panel) => {
    panel.sessionContext.kernelChanged.connect((_, { newValue: kernel }) => {
      if (kernel) {
        openReportsOf(app, kernel, () => PathExt.dirname(panel.context.path));
      }
    });
  });
  // Otherwise a key pressed in a menu or on the slider is a notebook shortcut, and X cuts the explorer's cell.
  document.addEventListener('focusin', ({ target }) => {
    if (target instanceof Element && target.closest('.fiml-explorer')) {
      target.setAttribute('data-lm-suppress-shortcuts', 'true');
    }
  });
  allowDownloads(app);
  void app.restored.then(() => startOnce(explore));
}

/** The request comes in the server's page configuration, never in the address: a link must not run anything. */
function startOnce(explore: Explore): void {
  const request = PageConfig.getOption('fimlreportStart');
  if (!request) {
    return;
  }
  const { launch, folder, file } = JSON.parse(request) as Record<string, string>;
  if (localStorage.getItem('fimlreport:launch') !== launch) {
    localStorage.setItem('fimlreport:launch', launch); // reloading the page must not open a closed tab again
    explore(folder, file);
  }
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'fimlreport:plugin',
  description: 'Explore missing data and run FIML reports.',
  autoStart: true,
  requires: [IRenderMimeRegistry],
  optional: [ILayoutRestorer, IFileBrowserFactory, INotebookTracker, ILauncher, ICommandPalette],
  activate
};

export default plugin;
