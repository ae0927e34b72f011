/**
 * A thread that checks providers' XML signatures. That takes up to a second for the largest response, and anyone who has
 * seen one signature can ask for it.
 */
import { parentPort } from 'node:worker_threads';
import { signedBytes } from '../../xml/signature.js';
import { descendants, parseXml } from '../../xml/xml.js';

export interface Check {
  /** A document that `parseBounded` has accepted. */
  xml: string;
  /** The name of the signed element. No other element may have it. */
  localName: string;
  /** In PEM. */
  certificate: string;
}

function answer({ xml, localName, certificate }: Check): string | undefined {
  const root = parseXml(xml);
  const element = root && [root, ...descendants(root, localName)].find((found) => found.localName === localName);
  return element && signedBytes(xml, element, [certificate]);
}

parentPort?.on('message', (check: Check) => parentPort?.postMessage(answer(check)));
