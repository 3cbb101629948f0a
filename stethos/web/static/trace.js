// The moving trace of a recording that is being made.

const WINDOW_S = 4;
const COLUMNS_PER_BLOCK = 4;
const QUIETEST = 64; // of 32,768: silence is not enlarged until it looks like a sound

const columnsByBlock = new WeakMap();

/** The lowest and highest sample in each of a block's columns. */
function columnsOf(block) {
  if (!columnsByBlock.has(block)) {
    const size = block.stereo.length / COLUMNS_PER_BLOCK;
    const columns = Array.from({ length: COLUMNS_PER_BLOCK }, () => ({ low: Infinity, high: -Infinity }));
    block.stereo.forEach((sample, index) => {
      const column = columns[Math.floor(index / size)];
      column.low = Math.min(column.low, sample);
      column.high = Math.max(column.high, sample);
    });
    columnsByBlock.set(block, columns);
  }
  return columnsByBlock.get(block);
}

export function drawTrace(canvas, take) {
  const pen = canvas.getContext("2d");
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  pen.clearRect(0, 0, width, height);
  if (!take.frames) return;
  const blocksShown = take.blocksIn(WINDOW_S);
  const columns = take.blocks.slice(-blocksShown).flatMap(columnsOf);
  const middle = columns.reduce((sum, { low, high }) => sum + low + high, 0) / (2 * columns.length);
  // The beats set the scale, and not the loudest knock.
  const peaks = Float32Array.from(columns, ({ low, high }) => Math.max(middle - low, high - middle)).sort();
  const scale = (0.36 * height) / Math.max(peaks[Math.floor(0.97 * peaks.length)], QUIETEST);
  const step = width / (COLUMNS_PER_BLOCK * blocksShown);
  pen.fillStyle = getComputedStyle(canvas).color;
  columns.forEach(({ low, high }, index) => {
    pen.fillRect(Math.round(index * step), height / 2 - (high - middle) * scale, Math.ceil(step), (high - low) * scale + 1);
  });
}
