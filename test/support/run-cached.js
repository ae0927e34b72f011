/** `node run-cached.js FILE ARGUMENTS` is `node FILE ARGUMENTS`, with the code cache. */
import { pathToFileURL } from 'node:url';
import { load } from './code-cache.js';

process.argv.splice(1, 1);
await load(pathToFileURL(process.argv[1]).href);
