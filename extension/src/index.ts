import { ILayoutRestorer, JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, showErrorMessage } from '@jupyterlab/apputils';
import { IFileBrowserFactory } from '@jupyterlab/filebrowser';
import { ILauncher } from '@jupyterlab/launcher';
import { NotebookActions, NotebookPanel } from '@jupyterlab/notebook';

import { icon } from './icon';
import { NotebookKind, Server } from './server';
import { Sidebar } from './sidebar';

const EXPLORE = 'tuneviz:explore';
const TUNE_ON_DATA = 'tuneviz:tune-on-data';
const BAR_FILE_TYPES = ['csv', 'tsv'];

function activate(
  app: JupyterFrontEnd,
  browsers: IFileBrowserFactory | null,
  launcher: ILauncher | null,
  palette: ICommandPalette | null,
  restorer: ILayoutRestorer | null
): void {
  const server = new Server(app.serviceManager.serverSettings);

  /** The server offers only a notebook whose code it has written, so that is safe to run. */
  async function open(kind: NotebookKind, target: string): Promise<NotebookPanel | undefined> {
    const path = await server.notebook(kind, target);
    const wasOpen = [...app.shell.widgets('main')].some(
      widget => widget instanceof NotebookPanel && widget.context.path === path
    );
    const panel = await app.commands.execute('docmanager:open', { path, factory: 'Notebook' });
    if (panel && !wasOpen) {
      void Promise.all([panel.context.ready, panel.sessionContext.ready]).then(() =>
        NotebookActions.runAll(panel.content, panel.sessionContext)
      );
    }
    return panel;
  }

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

  app.commands.addCommand(TUNE_ON_DATA, {
    label: 'Tune on this data',
    icon: icon.bindprops({ stylesheet: 'menuItem' }),
    execute: () => {
      const [file] = browsers?.tracker.currentWidget?.selectedItems() ?? [];
      return file && open('data', file.path).catch(report);
    }
  });
  for (const type of BAR_FILE_TYPES) {
    const selector = `.jp-DirListing-item[data-file-type="${type}"]`;
    app.contextMenu.addItem({ command: TUNE_ON_DATA, selector, rank: 1.5 });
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
  optional: [IFileBrowserFactory, ILauncher, ICommandPalette, ILayoutRestorer],
  activate
};

export default plugin;
