/**
 * A backup's bytes: a line that names the layout, a header in the clear, its checksum, and then chunks.
 * The header and each chunk come after their length. A chunk is JSON, deflated, under AES-256-GCM.
 *
 * The file's key derives from the header, so that cannot be changed. A chunk's nonce is its position, so none can be
 * moved, repeated or dropped. The last chunk says that it is the last, so the file cannot be cut short.
 */
import { createCipheriv, createDecipheriv, createHash, createHmac } from 'node:crypto';
import type { FileHandle } from 'node:fs/promises';
import { promisify } from 'node:util';
import { deflateRaw, inflateRaw } from 'node:zlib';
import { z } from 'zod';
import type { MasterKey } from '../../crypto/master-key.js';
import { randomToken } from '../../crypto/secret.js';
import { Failure } from '../../telemetry/errors.js';
import { FORMAT } from '../migrations.js';
import type { Row } from '../tables.js';

const MAGIC = Buffer.from('Ballast backup\n');
/** The version of what this file describes. */
const LAYOUT = 1;
const LENGTH_BYTES = 4;
const CHECKSUM_BYTES = 32;
const TAG_BYTES = 16;
const NONCE_BYTES = 12;
const MAX_HEADER_BYTES = 4096;
/** Before and after compression. */
const MAX_CHUNK_BYTES = 64 * 1024 * 1024;
/** Higher levels take much longer, for a file that is little smaller. */
const COMPRESSION_LEVEL = 3;

const deflate = promisify(deflateRaw);
const inflate = promisify(inflateRaw);

const versionsSchema = z.object({ layout: z.int().positive(), format: z.int().positive() });
const headerSchema = versionsSchema.extend({
  takenAt: z.iso.datetime(),
  /** The id of the master key that encrypts this file, and that encrypted the database's secrets. */
  keyId: z.string(),
  /** Set if a rotation had yet to seal everything under `keyId`. */
  previousKeyId: z.string().nullable(),
  salt: z.string(),
});

export type BackupHeader = Omit<z.infer<typeof headerSchema>, 'layout' | 'salt'>;

/** Rows of one table on one shard. */
export interface Chunk {
  shard: string;
  table: string;
  rows: Row[];
}

/** The file's bytes, a piece at a time. */
export async function* encodeBackup(
  header: BackupHeader,
  masterKey: MasterKey,
  chunks: AsyncIterable<Chunk>,
): AsyncGenerator<Buffer> {
  const headerBytes = Buffer.from(JSON.stringify({ layout: LAYOUT, ...header, salt: randomToken() }));
  const key = fileKey(masterKey, header.keyId, headerBytes);
  yield Buffer.concat([MAGIC, withLength(headerBytes), checksum(headerBytes)]);
  let position = 0;
  for await (const chunk of chunks) yield await seal(key, position++, chunk);
  yield await seal(key, position, 'end');
}

export async function startsLikeBackup(file: FileHandle): Promise<boolean> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(MAGIC.length), 0, MAGIC.length, 0);
  return buffer.subarray(0, bytesRead).equals(MAGIC.subarray(0, bytesRead));
}

/**
 * Reads a backup once, from its start. Each chunk is authenticated, but only reaching the end shows that none is
 * missing.
 */
export class BackupReader {
  header!: BackupHeader;
  #key!: Buffer;
  #offset = MAGIC.length;

  private constructor(
    private readonly file: FileHandle,
    private readonly path: string,
  ) {}

  /** @param path For messages. */
  static async open(file: FileHandle, path: string, masterKey: MasterKey): Promise<BackupReader> {
    if (!(await startsLikeBackup(file)))
      throw new Failure('invalid', 'not_a_backup', `${path} is not a Ballast backup.`);
    const reader = new BackupReader(file, path);
    await reader.#readHeader(masterKey);
    return reader;
  }

  async *chunks(): AsyncGenerator<Chunk> {
    for (let position = 0; ; position++) {
      const start = this.#offset;
      const content = await unseal(this.#key, position, await this.#takeWithLength(MAX_CHUNK_BYTES));
      if (content === undefined) throw this.#damaged(start);
      if (content === 'end') break;
      yield content;
    }
    if ((await this.file.stat()).size > this.#offset) throw this.#damaged(this.#offset);
  }

  async #readHeader(masterKey: MasterKey): Promise<void> {
    const bytes = await this.#takeWithLength(MAX_HEADER_BYTES);
    // The checksum is no protection against tampering. It only keeps damage from being reported as a wrong key or a
    // newer format.
    if (!checksum(bytes).equals(await this.#take(CHECKSUM_BYTES))) throw this.#damaged(0);
    const { layout, format } = this.#parse(versionsSchema, bytes);
    if (layout > LAYOUT || format > FORMAT) {
      const message = `${this.path} is from a newer release, in format ${format}. Upgrade Ballast.`;
      throw new Failure('conflict', 'backup_too_new', message);
    }
    const { takenAt, keyId, previousKeyId } = this.#parse(headerSchema, bytes);
    const lacking = [keyId, previousKeyId].find((id) => id !== null && !masterKey.has(id));
    if (lacking) {
      const given = masterKey.all.map(({ id }) => id).join(' and ');
      const message = `${this.path} needs the master key with the id ${JSON.stringify(lacking)}, and was given ${given}.`;
      const fix = 'Set BALLAST_SECRET to that key, or BALLAST_PREVIOUS_SECRET if it has been replaced since.';
      throw new Failure('conflict', 'wrong_master_key', `${message} ${fix}`);
    }
    this.header = { format, takenAt, keyId, previousKeyId };
    this.#key = fileKey(masterKey, keyId, bytes);
  }

  #parse<Parsed>(schema: z.ZodType<Parsed>, bytes: Buffer): Parsed {
    try {
      return schema.parse(JSON.parse(bytes.toString()));
    } catch {
      throw this.#damaged(0);
    }
  }

  async #takeWithLength(limit: number): Promise<Buffer> {
    const start = this.#offset;
    const length = (await this.#take(LENGTH_BYTES)).readUInt32BE();
    if (length > limit) throw this.#damaged(start);
    return this.#take(length);
  }

  async #take(length: number): Promise<Buffer> {
    const bytes = Buffer.alloc(length);
    for (let filled = 0; filled < length; ) {
      const { bytesRead } = await this.file.read(bytes, filled, length - filled, this.#offset + filled);
      if (bytesRead === 0) {
        throw new Failure('invalid', 'backup_truncated', `${this.path} ends too soon. It is truncated or damaged.`);
      }
      filled += bytesRead;
    }
    this.#offset += length;
    return bytes;
  }

  #damaged(offset: number): Failure {
    return new Failure(
      'invalid',
      'backup_damaged',
      `${this.path} is damaged, in the part that starts at byte ${offset}.`,
    );
  }
}

function fileKey(masterKey: MasterKey, keyId: string, headerBytes: Buffer): Buffer {
  const secret = masterKey.all.find(({ id }) => id === keyId);
  if (!secret) throw new Error('the key was checked before');
  return createHmac('sha256', secret.key('backup')).update(headerBytes).digest();
}

function checksum(bytes: Buffer): Buffer {
  return createHash('sha256').update(bytes).digest();
}

function withLength(...parts: Buffer[]): Buffer {
  const framed = Buffer.concat([Buffer.alloc(LENGTH_BYTES), ...parts]);
  framed.writeUInt32BE(framed.length - LENGTH_BYTES);
  return framed;
}

function nonceAt(position: number): Buffer {
  const nonce = Buffer.alloc(NONCE_BYTES);
  nonce.writeBigUInt64BE(BigInt(position));
  return nonce;
}

async function seal(key: Buffer, position: number, content: Chunk | 'end'): Promise<Buffer> {
  const compressed = await deflate(JSON.stringify(content), { level: COMPRESSION_LEVEL });
  const cipher = createCipheriv('aes-256-gcm', key, nonceAt(position));
  return withLength(cipher.update(compressed), cipher.final(), cipher.getAuthTag());
}

async function unseal(key: Buffer, position: number, sealed: Buffer): Promise<Chunk | 'end' | undefined> {
  try {
    const decipher = createDecipheriv('aes-256-gcm', key, nonceAt(position), { authTagLength: TAG_BYTES });
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    const compressed = Buffer.concat([decipher.update(sealed.subarray(0, -TAG_BYTES)), decipher.final()]);
    return JSON.parse((await inflate(compressed, { maxOutputLength: MAX_CHUNK_BYTES })).toString());
  } catch {
    return undefined;
  }
}
