import type { Dice } from './dice.js';
import { FAULT_KINDS, type FaultKind, type History, SIMPLE_FAULT_KINDS } from './history.js';
import { fillDisk, restartInOutage } from './restarts.js';
import type { Rig, RigSite } from './rig.js';

/** As far apart as `ballast sites join` lets clocks be. */
const MAX_SKEW_MS = 5000;

export interface Strike {
  description: string;
  strike(): unknown;
  undo(): unknown;
}

export const STRIKES: Record<FaultKind, (rig: Rig, site: RigSite, dice: Dice, history: History) => Strike> = {
  'kill-node': (_, { nodes }, dice) => {
    const node = dice.pick(nodes);
    return { description: `kill ${node.name}`, strike: () => node.kill(), undo: () => node.start() };
  },
  'kill-gateway': (_, { gateway }) => ({
    description: `kill ${gateway.name}`,
    strike: () => gateway.kill(),
    undo: () => gateway.start(),
  }),
  'stop-database': (_, { name, cloud }) => ({
    description: `crash the database of ${name}`,
    strike: () => cloud.server.crash(),
    undo: () => cloud.server.resume(),
  }),
  'cut-link': (rig) => ({
    description: 'cut the link',
    strike: () => rig.clouds.cut(),
    undo: () => rig.healLink(),
  }),
  'silence-link': (rig, { name, cloud }, dice) => {
    const isOneWay = dice.oneIn(2);
    const relays = isOneWay ? [...cloud.relays.values()] : rig.clouds.relays();
    return {
      description: isOneWay ? `silence the connections that ${name} makes` : 'silence the link',
      strike: () => relays.map((relay) => relay.drop()),
      undo: () => rig.healLink(),
    };
  },
  'hang-tenant': ({ faultyTenant }) => ({
    description: "hang the faulty tenant's server",
    strike: () => faultyTenant.hang(),
    undo: () => faultyTenant.release(),
  }),
  'skew-clock': (_, { nodes, gateway }, dice) => {
    const process = dice.pick([...nodes, gateway]);
    const skew = dice.pick([-1, 1]) * (MAX_SKEW_MS - dice.below(MAX_SKEW_MS / 2));
    return {
      description: `set the clock of ${process.name} off by ${skew} ms`,
      strike: () => process.skewClock(skew),
      undo: () => process.skewClock(0),
    };
  },
  'fill-disk': (_, site, __, history) => ({
    description: `fill the disk of ${site.gateway.name}, and restart it out of reach of identity`,
    strike: () => fillDisk(site, history),
    undo: () => site.feeds.map((relay) => relay.heal()),
  }),
  'restart-in-outage': (_, site, __, history) => ({
    description: `crash the database of ${site.name}, and restart both roles`,
    strike: () => restartInOutage(site, history),
    undo: () => site.cloud.server.resume(),
  }),
  'clash-in-split': (rig, site) => ({
    description: `delete at ${site.name} what the other site uses, and make namesakes, with the link silent`,
    strike: () => rig.clashes.strike(site, () => rig.clouds.relays().map((relay) => relay.drop())),
    undo: () => rig.healLink(),
  }),
};

/** First each kind alone, in a seeded order. From then on, every other round has up to three kinds at once. */
export function* rounds(dice: Dice): Generator<FaultKind[]> {
  for (const kind of dice.shuffle(FAULT_KINDS)) yield [kind];
  for (;;) {
    for (const kind of dice.shuffle(FAULT_KINDS)) {
      yield dice.shuffle(SIMPLE_FAULT_KINDS).slice(0, 2 + dice.below(2));
      yield [kind];
    }
  }
}
