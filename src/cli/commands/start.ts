import { join } from 'node:path';
import { BadFile } from '../../config/faults.js';
import { loadConfig } from '../../config/load.js';
import type { Config } from '../../config/schema.js';
import { count } from '../../config/values.js';
import { keepCrashes } from '../../service/crash-file.js';
import { type Role, Service, type ServiceOptions } from '../../service/service.js';
import { stopSignal } from '../../service/stop-signal.js';
import { Failure } from '../../telemetry/errors.js';
import { createLog } from '../../telemetry/log.js';
import { StandardOutput } from '../../telemetry/standard-output.js';
import { optionValue } from './option-value.js';

export interface StartOptions {
  config: string;
  role?: Role;
  workers?: string;
  apply: boolean;
}

const MAX_WORKERS = 256;

function workerCount({ workers, role }: StartOptions): number | undefined {
  if (workers !== undefined && role === 'identity') {
    const message =
      '--workers is for the gateway. For more of identity, start more processes on one PostgreSQL database.';
    throw new Failure('invalid', 'usage', message);
  }
  return optionValue('--workers', count(1, MAX_WORKERS).optional(), workers);
}

function readConfig({ config: file, role }: StartOptions): Config {
  const { config, refuse } = loadConfig(file, role ?? 'all', process.env);
  if (role === 'gateway' && !config.gateway.identity) {
    const message = "is needed with --role gateway: the URL of identity's management listener";
    throw refuse([{ path: ['gateway', 'identity'], message }]);
  }
  return config;
}

export async function start(options: StartOptions): Promise<void> {
  const workers = workerCount(options);
  const config = readConfig(options);
  const output = new StandardOutput();
  try {
    await serve(options, { config, workers, log: createLog(config.log.level, output) });
  } finally {
    output.exitWhenWritten();
  }
}

async function serve(
  options: StartOptions,
  { config, workers, log }: Pick<ServiceOptions, 'config' | 'workers' | 'log'>,
): Promise<void> {
  const starting = Service.start({
    config,
    environment: process.env,
    log,
    role: options.role,
    workers,
    apply: options.apply,
  });

  let reloading: Promise<unknown> = starting.catch(() => {});
  let isDraining = false;
  process.on('SIGHUP', () => {
    if (isDraining) return;
    reloading = reloading
      .then(async () => (await starting).reload(readConfig(options)))
      .then(
        () => log.info('reloaded'),
        (err) =>
          log.error({ err: err instanceof BadFile ? err.message : err }, 'not reloaded; the old routes still serve'),
      );
  });

  const service = await starting;
  keepCrashes(join(config.dataDir, `crash-${config.listen.management.port}.json`), log.exceptions);
  const stopped = stopSignal();
  log.info(service.urls, 'listening');
  await stopped;
  isDraining = true;
  log.info('draining');
  await reloading;
  await service.close();
}
