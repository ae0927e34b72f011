import { batteryLength } from '../../management/battery-routes.js';
import { type BatteryReport, batteryView } from '../../overview/battery.js';
import { report } from '../terminal/output.js';
import { askNodes, type Outcome, type ReachOptions } from './management-client.js';
import { optionValue } from './option-value.js';

export interface BatteryOptions extends ReachOptions {
  for?: string;
}

function sentenceFor(outcome: Outcome<BatteryReport>): string {
  if (!outcome.ok) return `${outcome.address}: not switched: ${outcome.error}`;
  const { on, until } = outcome.reply;
  if (until) return `${outcome.address}: the battery is on until ${until}.`;
  return `${outcome.address}: ${on ? 'the switch is off, but auto mode keeps the battery on' : 'the battery is off'}.`;
}

export async function battery(position: 'on' | 'off', options: BatteryOptions): Promise<void> {
  optionValue('--for', batteryLength.optional(), options.for);
  const change =
    position === 'on' ? { method: 'PUT' as const, body: { for: options.for } } : { method: 'DELETE' as const };
  const { url, outcomes } = await askNodes(options, { ...change, path: '/battery', reply: batteryView });
  const nodes = outcomes.map((node) => (node.ok ? { address: node.address, ok: true, battery: node.reply } : node));
  const ok = nodes.every((node) => node.ok);
  report(options, { ok, url, nodes }, outcomes.map(sentenceFor).join('\n'));
  if (!ok) process.exitCode = 1;
}
