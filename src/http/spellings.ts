/** A route's path with and without a slash at its end. Some apps and directories are set up with one. */
export function spellingsOf(path: string): string[] {
  return path.endsWith('*') ? [path] : [path, `${path}/`];
}
