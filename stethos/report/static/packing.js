// Reads the samples that packing.py wrote.

const BLOCK = 20;

export function unpack({ count, step, widths, bits }) {
  const blockWidths = atob(widths);
  const bytes = atob(bits);
  const samples = new Float32Array(count);
  let value = 0;
  let nextByte = 0;
  let waiting = 0; // bits that are read but not yet used
  let waitingCount = 0;
  for (let index = 0; index < count; index++) {
    const width = blockWidths.charCodeAt(Math.floor(index / BLOCK));
    for (; waitingCount < width; waitingCount += 8) waiting |= bytes.charCodeAt(nextByte++) << waitingCount;
    const unsigned = waiting & ((1 << width) - 1);
    waiting >>>= width;
    waitingCount -= width;
    value += unsigned % 2 ? -(unsigned + 1) / 2 : unsigned / 2;
    samples[index] = value * step;
  }
  return samples;
}
