/** The list of studies. It asks the server, so it needs no kernel. */

import { PathExt } from '@jupyterlab/coreutils';
import { ReactWidget } from '@jupyterlab/ui-components';
import { Poll } from '@lumino/polling';
import React, { useState } from 'react';

import { icon } from './icon';
import { Listing, Server, Study } from './server';

const REFRESH_MS = 1500;
const steps = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const score = new Intl.NumberFormat('en', { maximumSignificantDigits: 4 });

export interface Openers {
  study(path: string): Promise<void>;
  app(): void;
}

export class Sidebar extends ReactWidget {
  private listing?: Listing;
  private problem = '';
  private poll = new Poll({
    factory: () => this.load(),
    frequency: { interval: REFRESH_MS, backoff: false },
    standby: () => !this.isVisible || 'when-hidden'
  });

  constructor(
    private server: Server,
    private open: Openers
  ) {
    super();
    this.id = 'tuneviz-studies';
    this.title.icon = icon;
    this.title.caption = 'tuneviz studies';
    this.addClass('tvlab-sidebar');
  }

  dispose(): void {
    this.poll.dispose();
    super.dispose();
  }

  protected onAfterShow(): void {
    void this.poll.refresh();
  }

  protected render(): JSX.Element {
    const { listing, problem } = this;
    return (
      <>
        <header>
          <h2>Studies</h2>
          <button onClick={() => this.open.app()}>New</button>
        </header>
        {problem && <p role="alert">{problem}</p>}
        {listing?.studies.length === 0 && <p>No studies yet. Press New to start one.</p>}
        <ul>
          {listing?.studies.map(study => (
            <Row key={study.path} study={study} act={action => this.act(action, study.path)} />
          ))}
        </ul>
        {listing?.complete === false && (
          <p>There are too many folders or studies to list. Start Jupyter nearer to yours.</p>
        )}
      </>
    );
  }

  private async act(action: Action, path: string): Promise<void> {
    if (action === 'open') {
      return this.open.study(path);
    }
    await this.server.steer(action, path);
    await this.load();
  }

  private async load(): Promise<void> {
    try {
      this.listing = await this.server.studies();
      this.problem = '';
    } catch (error) {
      this.problem = (error as Error).message;
    }
    this.update();
  }
}

type Action = 'open' | 'stop' | 'resume';

function Row({ study, act }: { study: Study; act(action: Action): Promise<void> }): JSX.Element {
  const [pending, setPending] = useState<Action>();
  const [refusal, setRefusal] = useState({ text: '', status: study.status });
  const press = async (action: Action) => {
    setPending(action);
    const text = await act(action).then(
      () => '',
      (error: Error) => error.message
    );
    setRefusal({ text, status: study.status });
    setPending(undefined);
  };
  const button = (action: Action, label: string) => (
    <button disabled={pending === action} onClick={() => press(action)}>
      {label}
    </button>
  );
  const problem = (refusal.status === study.status && refusal.text) || study.error;
  return (
    <li data-status={study.status} aria-label={study.path}>
      <div className="tvlab-line">
        <h3 title={study.path}>{PathExt.basename(study.path) || '/'}</h3>
        <span className="tvlab-phase">{study.phase}</span>
      </div>
      <small>/{PathExt.dirname(study.path)}</small>
      {study.status !== 'unreadable' && (
        <>
          <progress aria-label="Steps done" value={study.steps_done} max={study.steps_planned} />
          <div className="tvlab-line">
            <span>
              {steps.format(study.steps_done)} of {steps.format(study.steps_planned)} steps
            </span>
            {study.best_score !== null && <span>Best {score.format(study.best_score)}</span>}
          </div>
          <div className="tvlab-buttons">
            {button('open', 'Open')}
            {study.status === 'running' && button('stop', 'Stop')}
            {['stopped', 'failed'].includes(study.status) && button('resume', 'Resume')}
          </div>
        </>
      )}
      {problem && <p role="alert">{problem}</p>}
    </li>
  );
}
