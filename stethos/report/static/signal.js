// Signal processing for the eye and the ear. Nothing here affects a result.

export const clamp = (value, lowest, highest) => Math.max(lowest, Math.min(highest, value));

export function quantile(values, share) {
  return Float32Array.from(values).sort()[Math.floor(share * (values.length - 1) + 0.5)];
}

export const median = (values) => quantile(values, 0.5);

export function hann(size) {
  return Float32Array.from({ length: size }, (_, index) => Math.sin((Math.PI * index) / size) ** 2);
}

const sineTables = new Map();

function sines(size) {
  if (!sineTables.has(size)) {
    const table = new Float32Array(size);
    for (let index = 0; index < size; index++) table[index] = Math.sin((2 * Math.PI * index) / size);
    sineTables.set(size, table);
  }
  return sineTables.get(size);
}

/** In place; the length is a power of two. `fft(imaginary, real)` is the inverse, times the length. */
export function fft(real, imaginary) {
  const size = real.length;
  const sine = sines(size);
  for (let index = 1, mirror = 0; index < size; index++) {
    let bit = size >> 1;
    for (; mirror & bit; bit >>= 1) mirror ^= bit;
    mirror ^= bit;
    if (index < mirror) {
      const [a, b] = [real[index], imaginary[index]];
      real[index] = real[mirror];
      imaginary[index] = imaginary[mirror];
      real[mirror] = a;
      imaginary[mirror] = b;
    }
  }
  for (let half = 1; half < size; half *= 2) {
    const stride = size / (2 * half);
    for (let start = 0; start < size; start += 2 * half) {
      for (let low = start, turn = 0; low < start + half; low++, turn += stride) {
        const high = low + half;
        const cos = sine[turn + (size >> 2)];
        const sin = -sine[turn];
        const a = real[high] * cos - imaginary[high] * sin;
        const b = real[high] * sin + imaginary[high] * cos;
        real[high] = real[low] - a;
        imaginary[high] = imaginary[low] - b;
        real[low] += a;
        imaginary[low] += b;
      }
    }
  }
}

/** The sound above a frequency, as the real part of a signal whose magnitude is its envelope. */
export function analytic(samples, rateHz, lowestHz) {
  const size = 2 ** Math.ceil(Math.log2(samples.length + rateHz / 4));
  const real = new Float32Array(size);
  const imaginary = new Float32Array(size);
  const mean = samples.reduce((sum, sample) => sum + sample, 0) / samples.length;
  for (let index = 0; index < samples.length; index++) real[index] = samples[index] - mean;
  fft(real, imaginary);
  for (let bin = 0; bin < size; bin++) {
    const ratio = (bin * rateHz) / size / lowestHz;
    const fourth = ratio * ratio * ratio * ratio;
    const gain = bin < size / 2 ? (2 - 2 / (1 + fourth * fourth)) / size : 0;
    real[bin] *= gain;
    imaginary[bin] *= gain;
  }
  fft(imaginary, real);
  return { real: real.subarray(0, samples.length), imaginary: imaginary.subarray(0, samples.length) };
}

export function peak(samples) {
  let highest = 0;
  for (let index = 0; index < samples.length; index++) highest = Math.max(highest, Math.abs(samples[index]));
  return highest;
}

/** The peak of each stretch of this many samples. */
export function stretchPeaks(samples, size) {
  const peaks = [];
  for (let start = 0; start < samples.length; start += size)
    peaks.push(peak(samples.subarray(start, start + size)));
  return peaks;
}

/** Less than one step of the samples is digital silence. */
export const isSound = (height) => height >= 1;

/** The height of the heart sounds. It is a median, so knocks do not count. */
export function usualPeak(samples, size) {
  return median(stretchPeaks(samples, size).filter(isSound)) ?? 1;
}

/** The sound `factor` times as long, at the same pitch. A whole factor keeps each click one click. */
export function stretch(samples, factor) {
  const size = 128;
  const hop = 8;
  const taper = hann(size);
  const real = new Float32Array(size);
  const imaginary = new Float32Array(size);
  const stretched = new Float32Array(samples.length * factor);
  const gain = (hop * factor) / (0.375 * size * size); // 0.375 is the mean of the taper's square
  for (let centre = 0; centre < samples.length; centre += hop) {
    // The frame's centre goes to index 0, so that phases count from there.
    for (let offset = -size / 2; offset < size / 2; offset++) {
      real[offset & (size - 1)] = (samples[centre + offset] ?? 0) * taper[offset + size / 2];
    }
    fft(real, imaginary.fill(0));
    for (let bin = 0; bin < size; bin++) {
      const magnitude = bin < size / 2 ? 2 * Math.sqrt(real[bin] ** 2 + imaginary[bin] ** 2) : 0;
      const phase = magnitude && factor * Math.atan2(imaginary[bin], real[bin]);
      real[bin] = magnitude * Math.cos(phase);
      imaginary[bin] = magnitude * Math.sin(phase);
    }
    fft(imaginary, real);
    for (let offset = Math.max(-size / 2, -centre * factor); offset < size / 2; offset++) {
      stretched[centre * factor + offset] += gain * real[offset & (size - 1)] * taper[offset + size / 2];
    }
  }
  return stretched;
}

/** `factor` samples for each one, by a windowed sinc. */
export function upsample(samples, factor) {
  const reach = 8;
  const padded = new Float32Array(samples.length + 2 * reach);
  padded.set(samples, reach - 1);
  const result = new Float32Array(samples.length * factor);
  for (let phase = 0; phase < factor; phase++) {
    const taps = Float32Array.from({ length: 2 * reach }, (_, tap) => {
      const angle = Math.PI * (tap - reach + 1 - phase / factor);
      return angle ? (Math.sin(angle) / angle) * Math.cos(angle / (2 * reach)) ** 2 : 1;
    });
    for (let index = 0; index < samples.length; index++) {
      let sum = 0;
      for (let tap = 0; tap < taps.length; tap++) sum += taps[tap] * padded[index + tap];
      result[index * factor + phase] = sum;
    }
  }
  return result;
}
