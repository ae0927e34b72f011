/** A thread that computes one costly hash and ends. */
import { parentPort, workerData } from 'node:worker_threads';
import { deriveHashHere, type HashInput } from './password-hash.js';

parentPort?.postMessage(deriveHashHere(workerData as HashInput));
