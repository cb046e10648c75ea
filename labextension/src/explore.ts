/** Opens each file's explorer in a tab of its own, and brings those tabs back after a restart. */

import { ILayoutRestorer, JupyterFrontEnd } from '@jupyterlab/application';
import { WidgetTracker } from '@jupyterlab/apputils';
import { PageConfig } from '@jupyterlab/coreutils';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { TabPanel } from '@lumino/widgets';

import { ExplorerTab, Subject } from './tab';

export type Explore = (folder: string, file?: string) => void;

const RESTORE = 'fimlreport:restore';

export function explorerTabs(
  app: JupyterFrontEnd,
  rendermime: IRenderMimeRegistry,
  restorer: ILayoutRestorer | null
): Explore {
  const tracker = new WidgetTracker<ExplorerTab>({ namespace: 'fimlreport' });
  const root = PageConfig.getOption('serverRoot');

  const open = (subject: Subject, resume: boolean) => {
    let tab = tracker.find(({ subject: { folder, file } }) => folder === subject.folder && file === subject.file);
    if (!tab) {
      tab = new ExplorerTab(app, rendermime, subject, resume);
      void tracker.add(tab);
    }
    const main = app.shell.currentWidget;
    if (main instanceof TabPanel) {
      main.addWidget(tab); // Notebook 7 has one main widget, whose tabs are Files and Running
      main.currentWidget = tab;
      return;
    }
    if (!tab.isAttached) {
      app.shell.add(tab, 'main');
    }
    if (!resume) {
      app.shell.activateById(tab.id);
    }
  };

  app.commands.addCommand(RESTORE, {
    execute: args => {
      // JupyterLab keeps one layout, whichever folder it is started in.
      if (args.root === root) {
        open({ folder: String(args.folder), file: String(args.file) }, true);
      }
    }
  });
  void restorer?.restore(tracker, {
    command: RESTORE,
    args: ({ subject }) => ({ ...subject, root }),
    name: ({ subject }) => `${subject.folder}/${subject.file}`
  });
  return (folder, file = '') => open({ folder, file }, false);
}
