import { LabIcon } from '@jupyterlab/ui-components';

/** A lineage that forks, and the branch that wins. */
export const icon = new LabIcon({
  name: 'tuneviz:icon',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <g fill="none" stroke="#616161" stroke-linecap="round" stroke-linejoin="round" class="jp-icon3">
      <path stroke-width="1.5" d="M8 15l6 4 7-1M14 10l7 2"/>
      <path stroke-width="2.5" d="M2.5 20L8 15l6-5 6-5.5"/>
    </g>
    <circle cx="20" cy="4.5" r="3" fill="#616161" class="jp-icon3"/>
  </svg>`
});
