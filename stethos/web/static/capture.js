// Runs on the browser's audio thread, and hands the input's samples to the page as they are.

const BLOCK_FRAMES = 1024;

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    block = null;
    filled = 0;

    process([channels]) {
      if (channels.length === 0) return true;
      this.block ??= [new Float32Array(BLOCK_FRAMES), new Float32Array(BLOCK_FRAMES)];
      this.block[0].set(channels[0], this.filled);
      this.block[1].set(channels[1] ?? channels[0], this.filled);
      this.filled += channels[0].length;
      if (this.filled >= BLOCK_FRAMES) {
        this.port.postMessage(this.block, this.block.map((channel) => channel.buffer));
        this.block = null;
        this.filled = 0;
      }
      return true;
    }
  },
);
