/** The Python that the extension runs. A JSON string is also a Python one, so a file's name stays text. */

export const KERNEL = 'python3';
export const IMPORT_CODE = 'import fimlreport.explorer.tab';

export function showCode(file: string, resume: boolean): string {
  return `fimlreport.explorer.tab.show(${JSON.stringify(file)}, resume=${resume ? 'True' : 'False'})`;
}

export function reportCode(file: string): string {
  return `from fimlreport.explorer.reports import report_for_lab\nreport_for_lab(${JSON.stringify(file)})`;
}
