import { LabIcon } from '@jupyterlab/ui-components';

// A table with holes.
export const icon = new LabIcon({
  name: 'fimlreport:icon',
  svgstr:
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" width="16">' +
    '<path fill="#2E8BC9" d="M2 2h6v6H2zM9 2h6v6H9zM16 2h6v6h-6zM2 9h6v6H2zM16 9h6v6h-6zM2 16h6v6H2zM9 16h6v6H9z"/>' +
    '<path fill="none" stroke="#D55E00" d="M9.5 9.5h5v5h-5zM16.5 16.5h5v5h-5z"/></svg>'
});
