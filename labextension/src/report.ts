/** Runs a study file's report, and opens the reports that kernels announce. */

import { JupyterFrontEnd } from '@jupyterlab/application';
import { Notification, showErrorMessage } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import type { Kernel } from '@jupyterlab/services';

import { KERNEL, reportCode } from './python';

const TARGET = 'fimlreport'; // as in fimlreport/explorer/reports.py
const VIEWER = 'HTML Viewer';
const GENERATOR = '<meta name="generator" content="fimlreport">'; // as in templates/page/page.html.j2

/** The kernel gives each report's path relative to its own folder. */
export function openReportsOf(app: JupyterFrontEnd, kernel: Kernel.IKernelConnection, folder: () => string): void {
  kernel.registerCommTarget(TARGET, (_, message) => {
    const path = PathExt.join(folder(), String(message.content.data.report));
    if (!path.startsWith('../')) {
      void openReport(app, path);
    }
  });
}

async function openReport(app: JupyterFrontEnd, path: string): Promise<void> {
  const viewer = await app.commands.execute('docmanager:open', { path, factory: VIEWER });
  if (viewer) {
    await viewer.context.ready;
    await viewer.context.revert(); // the tab may hold an earlier run
    viewer.processMessage({ type: 'update-request' }); // trust goes to the text that was last drawn, so draw it now
    viewer.trusted = true; // lets the sliders and the search run; the page's own policy allows no other script
  }
}

/** The viewer's sandbox blocks downloads. A report gets them once it is trusted, however it was opened. */
export function allowDownloads(app: JupyterFrontEnd): void {
  app.docRegistry.addWidgetExtension(VIEWER, {
    createNew: (viewer: any, context) => {
      viewer.trustedChanged.connect((_: unknown, trusted: boolean) => {
        if (trusted && context.model.toString().includes(GENERATOR)) {
          viewer.content.sandbox = [...viewer.content.sandbox, 'allow-downloads'];
        }
      });
    }
  });
}

export async function runReport(app: JupyterFrontEnd, folder: string, file: string): Promise<void> {
  const id = Notification.emit(`${file}: starting`, 'in-progress', { autoClose: false });
  try {
    const remarks = await runInKernel(app, folder, file, step => Notification.update({ id, message: `${file}: ${step}` }));
    Notification.update({ id, type: 'success', message: `${file}: the report is ready`, autoClose: 4000 });
    remarks.forEach(remark => Notification.warning(remark, { autoClose: false }));
  } catch (error) {
    Notification.dismiss(id);
    await showErrorMessage(`No report was made of ${file}`, error as Error);
  }
}

/** The kernel prints each step on standard output, and remarks for the user on standard error. */
async function runInKernel(
  app: JupyterFrontEnd,
  folder: string,
  file: string,
  onStep: (step: string) => void
): Promise<string[]> {
  const name = `fimlreport-${Date.now()}`;
  const path = PathExt.join(folder, name);
  const session = await app.serviceManager.sessions.startNew({ path, name, type: 'file', kernel: { name: KERNEL } });
  try {
    const kernel = session.kernel!;
    const remarks: string[] = [];
    openReportsOf(app, kernel, () => folder);
    const future = kernel.requestExecute({ code: reportCode(file), store_history: false });
    future.onIOPub = ({ header, content }) => {
      if (header.msg_type === 'stream' && 'text' in content) {
        const lines = String(content.text).trim().split('\n');
        content.name === 'stdout' ? onStep(lines[lines.length - 1]) : remarks.push(...lines);
      }
    };
    const reply = (await future.done).content;
    if (reply.status !== 'ok') {
      throw new Error(reply.status === 'error' ? reply.evalue : 'The run was interrupted.');
    }
    return remarks;
  } finally {
    await session.shutdown();
  }
}
