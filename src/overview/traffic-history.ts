import { LRUCache } from 'lru-cache';
import { atMost } from '../config/cache-size.js';
import { MOST, type NamedSeries, type NodeReport, type Series, STEPS } from '../link/report.js';
import type { Sample } from '../telemetry/metrics.js';
import { emptySeries, movedOn, stepAt, worstSeries } from './series.js';

/** How many routes are followed, and as many consumers. The one that has been idle longest makes room. */
const MAX_FOLLOWED = 2000;

function count(series: Series, { labels, value }: Sample): void {
  const status = Number(labels.status);
  const add = (points: number[]): void => {
    points[STEPS - 1] = (points[STEPS - 1] as number) + value;
  };
  add(series.requests);
  if (status >= 500) add(series.errors);
  else if (status >= 400) add(series.refused);
}

function seriesIn(all: LRUCache<string, NamedSeries>, name: string, realm: string | null): NamedSeries {
  const key = `${realm}\n${name}`;
  const series = all.get(key) ?? { name: name.slice(0, MOST.characters), realm, ...emptySeries() };
  all.set(key, series);
  return series;
}

/** One process's requests of the last quarter of an hour, by route and by consumer. */
export class TrafficHistory {
  readonly #total = emptySeries();
  readonly #routes = new LRUCache<string, NamedSeries>(atMost(MAX_FOLLOWED));
  readonly #consumers = new LRUCache<string, NamedSeries>(atMost(MAX_FOLLOWED));
  #step = 0;

  /** @param realms The realm of each route that serves just one. */
  add(requests: Sample[], realms: Map<string, string>, now: number): void {
    this.#moveTo(stepAt(now));
    for (const sample of requests) {
      const { route = '', consumer } = sample.labels;
      const realm = realms.get(route) ?? null;
      count(this.#total, sample);
      count(seriesIn(this.#routes, route, realm), sample);
      if (consumer) count(seriesIn(this.#consumers, consumer, realm), sample);
    }
  }

  report(): Pick<NodeReport, 'total' | 'routes' | 'consumers'> {
    return structuredClone({
      total: this.#total,
      routes: worstSeries(this.#routes.values(), MOST.series),
      consumers: worstSeries(this.#consumers.values(), MOST.series),
    });
  }

  #moveTo(step: number): void {
    const steps = step - this.#step;
    this.#step = step;
    if (steps <= 0) return;
    for (const series of [this.#total, ...this.#routes.values(), ...this.#consumers.values()]) {
      series.requests = movedOn(series.requests, steps);
      series.refused = movedOn(series.refused, steps);
      series.errors = movedOn(series.errors, steps);
    }
  }
}
