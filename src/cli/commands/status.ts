import { about, ranked } from '../../overview/alert.js';
import { type Alert, type NodeView, type Status, statusView } from '../../overview/views.js';
import { report } from '../terminal/output.js';
import { table } from '../terminal/table.js';
import { askNodes, type Outcome, type ReachOptions } from './management-client.js';

function noAnswer(url: string, address: string, error: string): Alert {
  return about('node', address, {
    severity: 'critical',
    code: 'node_unreachable',
    summary: `${url} gave no status at ${address}: ${error}`,
    advice: 'Check that Ballast runs there, that this is its management listener, and that the secret is the same.',
  });
}

/** Each identity node reports on the whole site, so an alert that several report is shown once, in its gravest form. */
function alertsIn(url: string, outcomes: Outcome<Status>[]): Alert[] {
  const all = outcomes.flatMap((node) => (node.ok ? node.reply.troubles : noAnswer(url, node.address, node.error)));
  const distinct = new Map<string, Alert>();
  for (const alert of ranked(all)) {
    const key = JSON.stringify([alert.code, alert.subject, alert.realm]);
    if (!distinct.has(key)) distinct.set(key, alert);
  }
  return [...distinct.values()];
}

/** What a node says of itself is fresher than what others have heard of it. */
function nodesIn(replies: Status[]): NodeView[] {
  const all = [...replies.flatMap(({ nodes }) => nodes), ...replies.map(({ node }) => node)];
  return [...new Map(all.map((node) => [node.id, node])).values()];
}

function textOf(alerts: Alert[], nodes: NodeView[], complete: boolean): string {
  const paragraphs = alerts.map(
    ({ severity, summary, advice }) => `${severity.toUpperCase().padEnd(8)}  ${summary}\n${' '.repeat(10)}${advice}`,
  );
  if (alerts.length === 0) paragraphs.push('Nothing is wrong.');
  if (nodes.length > 0) {
    const rows = nodes.map(({ name, roles, version, state, faults }) => [
      name,
      roles.join(', '),
      version,
      state,
      faults.join('; '),
    ]);
    paragraphs.push(table([['NODE', 'ROLES', 'VERSION', 'STATE', ''], ...rows]));
    if (!complete)
      paragraphs.push('This is not the whole site, which only an identity node with its database can see.');
  }
  // Control characters are removed: some of the text comes from other machines, and must not steer the terminal.
  return paragraphs.join('\n\n').replace(/[^\P{Cc}\n]/gu, ' ');
}

export async function status(options: ReachOptions): Promise<void> {
  const { url, outcomes } = await askNodes(options, { method: 'GET', path: '/status', reply: statusView });
  const replies = outcomes.flatMap((node) => (node.ok ? node.reply : []));
  const alerts = alertsIn(url, outcomes);
  const nodes = nodesIn(replies);
  const complete = replies.some((reply) => reply.complete);
  const ok = alerts.length === 0;
  report(options, { ok, url, complete, troubles: alerts, nodes }, textOf(alerts, nodes, complete));
  if (!ok) process.exitCode = 1;
}
