import { ILayoutRestorer, JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, showErrorMessage } from '@jupyterlab/apputils';
import { IFileBrowserFactory } from '@jupyterlab/filebrowser';
import { ILauncher } from '@jupyterlab/launcher';
import { INotebookTracker, NotebookActions, NotebookPanel } from '@jupyterlab/notebook';

import { icon } from './icon';
import { NotebookKind, Server } from './server';
import { Sidebar } from './sidebar';

const EXPLORE = 'tuneviz:explore';
const TUNE_ON_DATA = 'tuneviz:tune-on-data';
const FILL_FORMS = 'tuneviz:fill-forms';
const LIVE_PAGE = '.jp-OutputArea-output > .tv-page:not(.tv-asleep)';

function activate(
  app: JupyterFrontEnd,
  browsers: IFileBrowserFactory | null,
  launcher: ILauncher | null,
  notebooks: INotebookTracker | null,
  palette: ICommandPalette | null,
  restorer: ILayoutRestorer | null
): void {
  const server = new Server(app.serviceManager.serverSettings);

  /** The server offers only a notebook whose code it has written, so that is safe to run. */
  async function open(kind: NotebookKind, target: string): Promise<NotebookPanel | undefined> {
    const path = await server.notebook(kind, target);
    const panel = await app.commands.execute('docmanager:open', { path, factory: 'Notebook' });
    if (panel) {
      void Promise.all([panel.context.ready, panel.sessionContext.ready]).then(() =>
        showAfresh(panel)
      );
    }
    return panel;
  }

  /** A tab that was open already may show the figures of a kernel that has gone. */
  async function showAfresh(panel: NotebookPanel): Promise<void> {
    await ensureKernel(panel);
    // A cell that someone has added since, and not saved, is not ours to run.
    const cells = panel.content.widgets.filter(cell =>
      /^import tuneviz as tv\n\ntv\.(explore|Study\.open)\(("([^"\\]|\\.)*")?\)$/.test(
        cell.model.sharedModel.getSource()
      )
    );
    const isLive = cells[0]?.node.querySelector(LIVE_PAGE);
    // Behind a busy cell the page would be blank until that ends.
    if (!(isLive && panel.sessionContext.session?.kernel?.status === 'busy')) {
      await NotebookActions.runCells(panel.content, cells.slice(0, 1), panel.sessionContext);
    }
  }

  /** After the server restarts, a notebook goes on believing in its kernel for a while. */
  async function ensureKernel({ sessionContext, model }: NotebookPanel): Promise<void> {
    const { kernels, sessions } = app.serviceManager;
    await Promise.all([kernels.refreshRunning(), sessions.refreshRunning()]);
    if (!sessionContext.session?.kernel) {
      await sessionContext.changeKernel({ name: model?.defaultKernelName || undefined });
    }
  }

  // The app's notice of a lost kernel sends this.
  document.addEventListener('tuneviz:run-cell', event => {
    const holds = (node: HTMLElement) => node.contains(event.target as Node);
    const panel = notebooks?.find(each => holds(each.node));
    const cells = panel?.content.widgets ?? [];
    const place = cells.findIndex(cell => holds(cell.node));
    if (panel && place >= 0) {
      event.preventDefault();
      const wanted = cells.slice((event as CustomEvent).detail.above ? 0 : place, place + 1);
      void ensureKernel(panel)
        .then(() => NotebookActions.runCells(panel.content, wanted, panel.sessionContext))
        .catch(error => showErrorMessage('tuneviz cannot run the cell', error));
    }
  });

  const report = (error: Error) => showErrorMessage('tuneviz cannot open a notebook', error);

  app.commands.addCommand(EXPLORE, {
    label: args => (args.isPalette ? 'Tune a trading agent' : 'tuneviz'),
    caption: 'Tune a trading agent in a new notebook',
    icon: args => (args.isPalette ? undefined : icon),
    execute: args => {
      const folder = args.cwd ?? browsers?.tracker.currentWidget?.model.path ?? '';
      return open('explore', String(folder)).catch(report);
    }
  });
  launcher?.add({ command: EXPLORE, category: 'Notebook', rank: 100 });
  palette?.addItem({ command: EXPLORE, category: 'tuneviz', args: { isPalette: true } });

  for (const [command, label, types] of [
    [TUNE_ON_DATA, 'Tune on this data', ['csv', 'tsv']],
    [FILL_FORMS, 'Open in tuneviz', ['yaml']]
  ] as const) {
    app.commands.addCommand(command, {
      label,
      icon: icon.bindprops({ stylesheet: 'menuItem' }),
      execute: () => {
        const [file] = browsers?.tracker.currentWidget?.selectedItems() ?? [];
        return file && open('data', file.path).catch(report);
      }
    });
    for (const type of types) {
      const selector = `.jp-DirListing-item[data-file-type="${type}"]`;
      app.contextMenu.addItem({ command, selector, rank: 1.5 });
    }
  }

  const sidebar = new Sidebar(server, {
    study: async path => void (await open('study', path)),
    app: () => void app.commands.execute(EXPLORE)
  });
  app.shell.add(sidebar, 'left', { rank: 250 });
  restorer?.add(sidebar, sidebar.id);
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'tuneviz-lab:plugin',
  description: 'Starts, lists, stops and resumes tuneviz studies.',
  autoStart: true,
  optional: [IFileBrowserFactory, ILauncher, INotebookTracker, ICommandPalette, ILayoutRestorer],
  activate
};

export default plugin;
