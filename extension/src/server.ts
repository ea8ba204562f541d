/** The routes of tuneviz.server. */

import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';

export interface Study {
  path: string;
  status: 'running' | 'stopped' | 'finished' | 'failed' | 'unreadable';
  phase: string;
  steps_done: number;
  steps_planned: number;
  best_score: number | null;
  error: string | null;
}

export interface Listing {
  studies: Study[];
  complete: boolean;
}

export type NotebookKind = 'explore' | 'data' | 'study';

export class Server {
  constructor(private settings: ServerConnection.ISettings) {}

  studies(): Promise<Listing> {
    return this.request('studies');
  }

  steer(action: 'stop' | 'resume', path: string): Promise<Study> {
    return this.request(`studies/${action}`, path);
  }

  /** Get a notebook for a folder, a file of bars or a study, and return its path. */
  async notebook(kind: NotebookKind, path: string): Promise<string> {
    return (await this.request<{ path: string }>(`notebooks/${kind}`, path)).path;
  }

  private async request<Reply>(route: string, path?: string): Promise<Reply> {
    const url = URLExt.join(this.settings.baseUrl, 'tuneviz', route);
    const init = path === undefined ? {} : { method: 'POST', body: JSON.stringify({ path }) };
    const response = await ServerConnection.makeRequest(url, init, this.settings);
    if (response.status === 404) {
      throw new Error('This Jupyter server has not loaded tuneviz. Restart it.');
    }
    if (!response.ok) {
      throw await ServerConnection.ResponseError.create(response);
    }
    return response.json();
  }
}
