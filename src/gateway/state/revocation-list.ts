import { type AccessClaims, type Epoch, isBehind } from '../../link/access-token.js';
import type { Revocation } from '../../link/contract.js';

interface RaisedEpoch {
  epoch: Record<string, number>;
  until: number;
}

/** What one realm has revoked. The order in which revocations arrive, and repeats, make no difference. */
export class RevocationList {
  /** Sessions, grants and tokens share a map, since all have random ids. */
  readonly #ended = new Map<string | undefined, number>();
  readonly #epochs = { user: new Map<string, RaisedEpoch>(), client: new Map<string, RaisedEpoch>() };

  add(revocation: Revocation): void {
    const { id, until } = revocation;
    if (!('epoch' in revocation)) {
      this.#ended.set(id, Math.max(until, this.#ended.get(id) ?? 0));
      return;
    }
    const raised = this.#epochs[revocation.subject].get(id) ?? { epoch: {}, until };
    for (const [writer, count] of Object.entries(revocation.epoch)) {
      raised.epoch[writer] = Math.max(count, raised.epoch[writer] ?? 0);
    }
    raised.until = Math.max(until, raised.until);
    this.#epochs[revocation.subject].set(id, raised);
  }

  covers({ sid, jti, sub, azp, ballast }: AccessClaims, realmEpoch: Epoch): boolean {
    return (
      this.#ended.has(sid) ||
      this.#ended.has(ballast?.grant) ||
      this.#ended.has(jti) ||
      isBehind(ballast?.user, this.#epochs.user.get(sub)?.epoch) ||
      isBehind(ballast?.client, this.#epochs.client.get(azp)?.epoch) ||
      isBehind(ballast?.realm, realmEpoch) ||
      ballast?.needs?.some((id) => this.#ended.has(id)) === true ||
      ballast?.via?.some(([id, epoch]) => isBehind(epoch, this.#epochs.client.get(id)?.epoch)) === true
    );
  }

  has(id: string): boolean {
    return this.#ended.has(id);
  }

  /** Revocations that would rebuild it. */
  *list(): Generator<Revocation> {
    for (const [id, until] of this.#ended) yield { subject: 'token', id: id as string, until };
    for (const subject of ['user', 'client'] as const) {
      for (const [id, raised] of this.#epochs[subject]) yield { subject, id, ...raised };
    }
  }

  /** Forgets what can no longer concern any token. */
  prune(now: number): void {
    for (const [id, until] of this.#ended) if (until <= now) this.#ended.delete(id);
    for (const epochs of Object.values(this.#epochs)) {
      for (const [id, { until }] of epochs) if (until <= now) epochs.delete(id);
    }
  }
}
