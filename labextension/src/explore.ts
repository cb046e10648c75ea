/** The explorer opens in a new notebook, where its user can carry on in code. */

import { JupyterFrontEnd } from '@jupyterlab/application';
import { PageConfig, PathExt, URLExt } from '@jupyterlab/coreutils';
import { NotebookActions, NotebookPanel } from '@jupyterlab/notebook';
import { Contents } from '@jupyterlab/services';

import { exploreCode, KERNEL } from './python';

const WAITING = 'fimlreport:waiting';

/** Writes a notebook beside `file`, or in `folder` if there is no file, and opens it. */
export async function explore(app: JupyterFrontEnd, folder: string, file?: string): Promise<void> {
  const { contents } = app.serviceManager;
  const path = await freePath(contents, folder, file ? `explore-${file.replace(/\.[^.]*$/, '')}` : 'explore');
  const source = exploreCode(file);
  const content = {
    cells: [{ id: 'explorer', cell_type: 'code', source, metadata: {}, outputs: [], execution_count: null }],
    metadata: { kernelspec: { name: KERNEL, display_name: 'Python 3', language: 'python' } },
    nbformat: 4,
    nbformat_minor: 5
  };
  await contents.save(path, { type: 'notebook', format: 'json', content });
  localStorage.setItem(WAITING, JSON.stringify({ path, source }));
  if (PageConfig.getOption('notebookPage')) {
    // Notebook 7. Through the document manager, this page would keep a connection that closes the kernel's widgets.
    window.open(URLExt.join(PageConfig.getBaseUrl(), 'notebooks', URLExt.encodeParts(path)));
  } else {
    await app.commands.execute('docmanager:open', { path, factory: 'Notebook', kernel: { name: KERNEL } });
  }
}

/** Runs a notebook that `explore` has just written, once, and only if it holds nothing but that code. */
export async function runIfWaiting(panel: NotebookPanel): Promise<void> {
  await panel.context.ready;
  const source = Array.from(panel.model!.cells, cell => cell.sharedModel.getSource()).join('\n');
  if (localStorage.getItem(WAITING) === JSON.stringify({ path: panel.context.path, source })) {
    localStorage.removeItem(WAITING);
    await panel.sessionContext.ready;
    await NotebookActions.runAll(panel.content, panel.sessionContext);
    await panel.context.save();
  }
}

async function freePath(contents: Contents.IManager, folder: string, stem: string): Promise<string> {
  const listing: Contents.IModel[] = (await contents.get(folder)).content;
  const taken = new Set(listing.map(item => item.name.toLowerCase())); // some file systems ignore case
  for (let number = 1; ; number++) {
    const name = `${stem}${number > 1 ? `-${number}` : ''}.ipynb`;
    if (!taken.has(name.toLowerCase())) {
      return PathExt.join(folder, name);
    }
  }
}
