/** A tab that holds one explorer. Its kernel starts with it and ends with it, and no notebook is written. */

import { JupyterFrontEnd } from '@jupyterlab/application';
import { DOMUtils } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import type { Kernel, Session } from '@jupyterlab/services';
import { Panel, Widget } from '@lumino/widgets';

import { icon } from './icon';
import { IMPORT_CODE, KERNEL, showCode } from './python';
import { openReportsOf } from './report';

/** What is explored: a file in a folder or, with no file, whatever the user picks there. */
export interface Subject {
  folder: string;
  file: string;
}

const VIEW = 'application/vnd.jupyter.widget-view+json';

export class ExplorerTab extends Panel {
  private session?: Session.ISessionConnection;

  constructor(
    private app: JupyterFrontEnd,
    private rendermime: IRenderMimeRegistry,
    readonly subject: Subject,
    resume: boolean
  ) {
    super();
    this.id = DOMUtils.createDomID();
    this.addClass('fiml-tab');
    Object.assign(this.node.style, { background: 'var(--jp-layout-color0)', outline: 'none' });
    this.node.tabIndex = -1;
    Object.assign(this.title, { label: subject.file || 'Explore missing data', icon, closable: true });
    void this.start(resume);
  }

  protected onActivateRequest(): void {
    this.node.focus();
  }

  protected onCloseRequest(): void {
    this.dispose();
  }

  dispose(): void {
    this.endSession();
    super.dispose();
  }

  private endSession(): void {
    const { session } = this;
    this.session = undefined;
    if (session && !session.isDisposed) {
      session.shutdown().catch(() => undefined); // the server may have gone first
    }
  }

  private async start(resume: boolean): Promise<void> {
    this.say('Starting…');
    try {
      const session = (this.session = await this.connect());
      if (this.isDisposed) {
        return this.endSession();
      }
      const stopped = () => this.session === session && this.stop('The explorer has stopped. Your choices are kept.');
      session.disposed.connect(stopped);
      session.statusChanged.connect((_, status) => ['restarting', 'autorestarting', 'dead'].includes(status) && stopped());
      openReportsOf(this.app, session.kernel!, () => this.subject.folder);
      const view = await explorerView(session.kernel!, this.rendermime, showCode(this.subject.file, resume));
      if (this.session === session) {
        this.fill(view);
      }
    } catch (error) {
      this.stop(`The explorer could not start: ${(error as Error).message}`);
    }
  }

  /** A page that was reloaded finds its kernel still running. */
  private async connect(): Promise<Session.ISessionConnection> {
    const { sessions } = this.app.serviceManager;
    const name = `Explorer ${this.subject.file}`.trim();
    const path = PathExt.join(this.subject.folder, name);
    await sessions.ready;
    await sessions.refreshRunning();
    const model = Array.from(sessions.running()).find(each => each.path === path);
    return model ? sessions.connectTo({ model }) : sessions.startNew({ path, name, type: 'file', kernel: { name: KERNEL } });
  }

  private stop(reason: string): void {
    this.endSession();
    if (!this.isDisposed) {
      const again = Object.assign(document.createElement('button'), { textContent: 'Start again' });
      again.className = 'jp-mod-styled jp-mod-accept';
      again.addEventListener('click', () => void this.start(true));
      this.say(`${reason} `, again);
    }
  }

  private say(...parts: (string | Node)[]): void {
    const message = new Widget();
    Object.assign(message.node.style, { margin: '3em', color: 'var(--jp-ui-font-color1)' });
    message.node.append(...parts);
    this.fill(message);
  }

  private fill(content: Widget): void {
    Array.from(this.widgets).forEach(old => old.dispose());
    this.addWidget(content);
  }
}

/** Runs the code that displays the explorer, and returns its view. */
async function explorerView(kernel: Kernel.IKernelConnection, rendermime: IRenderMimeRegistry, code: string): Promise<Widget> {
  // These belong to ipywidgets' own extension, which gives a manager only to notebooks and consoles.
  const [{ KernelWidgetManager }, base, controls] = await Promise.all([
    import('@jupyter-widgets/jupyterlab-manager'),
    import('@jupyter-widgets/base'),
    import('@jupyter-widgets/controls'),
    run(kernel, IMPORT_CODE) // the manager begins by asking ipywidgets for its widgets
  ]);
  const manager = new KernelWidgetManager(kernel, rendermime);
  manager.register({ name: '@jupyter-widgets/base', version: base.JUPYTER_WIDGETS_VERSION, exports: base as any });
  manager.register({ name: '@jupyter-widgets/controls', version: controls.JUPYTER_CONTROLS_VERSION, exports: controls as any });
  await new Promise(resolve => manager.restored.connect(resolve));
  const model = await manager.get_model(await run(kernel, code));
  return (await manager.create_view(model as any)).luminoWidget;
}

/** Returns the id of the widget that the code displays, if it displays one. */
async function run(kernel: Kernel.IKernelConnection, code: string): Promise<string> {
  let id = '';
  const future = kernel.requestExecute({ code, store_history: false });
  future.onIOPub = ({ content }) => {
    id = (content as any).data?.[VIEW]?.model_id ?? id;
  };
  const reply = (await future.done).content;
  if (reply.status !== 'ok') {
    throw new Error(reply.status === 'error' ? reply.evalue : 'It was interrupted.');
  }
  return id;
}
