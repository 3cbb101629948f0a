// The moving trace of a recording that is being made.

const WINDOW_S = 4;
const QUIETEST = 0.002; // of full scale: silence is not enlarged until it looks like a sound

const ranges = new WeakMap();

/** The lowest and highest sample in each quarter of a block. */
function rangesOf(block) {
  if (!ranges.has(block)) {
    const size = block[0].length / 4;
    const quarters = [0, 1, 2, 3].map((quarter) => {
      const samples = block.flatMap((channel) => [...channel.subarray(quarter * size, (quarter + 1) * size)]);
      return [Math.min(...samples), Math.max(...samples)];
    });
    ranges.set(block, quarters);
  }
  return ranges.get(block);
}

export function drawTrace(canvas, take) {
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
  if (!take?.frames) return;
  const blocksShown = Math.ceil((WINDOW_S * take.rateHz) / take.blocks[0][0].length);
  const columns = take.blocks.slice(-blocksShown).flatMap(rangesOf);
  const middle = columns.reduce((sum, [low, high]) => sum + low + high, 0) / (2 * columns.length);
  // The beats set the scale, and not the loudest knock.
  const peaks = columns.map(([low, high]) => Math.max(middle - low, high - middle)).sort((a, b) => a - b);
  const scale = (0.36 * height) / Math.max(peaks[Math.floor(0.97 * peaks.length)], QUIETEST);
  const step = width / (4 * blocksShown);
  const pen = canvas.getContext("2d");
  Object.assign(pen, { strokeStyle: getComputedStyle(canvas).color, lineWidth: 1.2 * devicePixelRatio, lineJoin: "round" });
  pen.beginPath();
  columns.forEach((range, index) => {
    for (const sample of range) pen.lineTo(index * step, height / 2 - (sample - middle) * scale);
  });
  pen.stroke();
}
