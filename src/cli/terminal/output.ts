/** Prints a command's result: as JSON for programs, or as text for people. */
export function report(options: { json?: boolean }, data: object, text: string): void {
  process.stdout.write(`${options.json ? JSON.stringify(data, null, 2) : text}\n`);
}
