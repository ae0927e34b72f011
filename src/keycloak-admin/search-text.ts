/** How Keycloak writes a search. */

/** Whether the value starts with the first part, and has the others after it, in order. */
export function hasInOrder(value: string, [start = '', ...parts]: string[]): boolean {
  if (!value.startsWith(start)) return false;
  let position = start.length;
  for (const part of parts) {
    position = value.indexOf(part, position);
    if (position < 0) return false;
    position += part.length;
  }
  return true;
}

/** `q` is pairs such as `team:web "home town":"San José"`. */
export function pairsIn(q: string): [name: string, value: string][] {
  const pairs = q.matchAll(/\s*("(?:\\.|[^"\\])*"|(?!\s)(?:\\.|[^:\\])*):("(?:\\.|[^"\\])*"|(?:\\.|[^\s\\])*)/gsy);
  const plain = (text = ''): string => text.replace(/^"(.*)"$/s, '$1').replace(/\\(.)/gs, '$1');
  return [...pairs].map(([, name, value]) => [plain(name), plain(value)]);
}
