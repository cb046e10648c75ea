/** The Python that the extension runs. A JSON string is also a Python one, so a file's name stays text. */

export const KERNEL = 'python3';

export function exploreCode(file?: string): string {
  return `import fimlreport\n\nexplorer = fimlreport.explore(${file ? JSON.stringify(file) : ''})\nexplorer`;
}

export function reportCode(file: string): string {
  return `from fimlreport.explorer.reports import report_for_lab\nreport_for_lab(${JSON.stringify(file)})`;
}
