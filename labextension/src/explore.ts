/** The explorer opens in a new notebook, where its user can carry on in code. */

import { JupyterFrontEnd } from '@jupyterlab/application';
import { PathExt } from '@jupyterlab/coreutils';
import { NotebookActions, NotebookPanel } from '@jupyterlab/notebook';
import { Contents } from '@jupyterlab/services';

import { exploreCode, KERNEL } from './python';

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
  const panel = await app.commands.execute('docmanager:open', { path, factory: 'Notebook', kernel: { name: KERNEL } });
  // Notebook 7 opens it in another browser tab, out of this page's reach; the user runs the cell there.
  if (panel instanceof NotebookPanel) {
    await panel.context.ready;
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
