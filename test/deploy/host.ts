import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Installation } from '../support/command.js';
import { type Reply, send } from '../support/http.js';
import { reservePort } from '../support/ports.js';
import type { Program } from '../support/processes.js';
import { DATA_FOLDER } from './image.js';

/** Stands for a container or a machine. Its ports and its data folder are moved to ones that are free here. */
export class Host {
  private constructor(
    readonly installation: Installation,
    private readonly moves: Record<string, string>,
  ) {}

  /** @param names What the file's names of other hosts stand for. */
  static async create(config: string, variables: Record<string, string>, names = {}): Promise<Host> {
    const installation = await Installation.create({}, variables);
    const moves = { ...names, [DATA_FOLDER]: join(installation.folder, 'state') };
    for (const address of config.match(/0\.0\.0\.0:\d+/g) ?? []) moves[address] = `127.0.0.1:${await reservePort()}`;
    const moved = Object.entries(moves).reduce((text, [from, to]) => text.replaceAll(from, to), config);
    writeFileSync(installation.file, moved);
    return new Host(installation, moves);
  }

  address(port: number): string {
    return this.moves[`0.0.0.0:${port}`];
  }

  get(port: number, path: string): Promise<Reply> {
    return send(`http://${this.address(port)}${path}`, { headers: { host: `localhost:${port}` } });
  }

  async run(args: string[]): Promise<void> {
    expect(await this.installation.run(args)).toMatchObject({ code: 0 });
  }

  start([command, ...args]: string[]): Promise<Program> {
    expect(command).toBe('start');
    return this.installation.start(...args);
  }
}
