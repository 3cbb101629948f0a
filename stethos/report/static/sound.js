// One recording's sound and marks, with the scales that make a faint murmur visible. Times are the file's.

import { unpack } from "./packing.js";
import { analytic, clamp, fft, hann, isSound, median, peak, quantile, stretchPeaks, usualPeak } from "./signal.js";

export const LOWEST_HZ = 25; // below this lie breathing and handling, which would swamp the trace
export const MURMUR_BAND_HZ = 120;
export const TOP_HZ = 800;
export const STATES = ["S1", "systole", "S2", "diastole"];
const MOMENT_S = 0.05;
const FFT_SIZE = 128;
const SPECTRUM_S = 0.036; // short enough to keep S1 and S2 out of a child's systole

export class Sound {
  constructor({ rate_hz, start_s, samples, segments, murmur_spans }) {
    this.rateHz = rate_hz;
    this.startS = start_s;
    this.samples = unpack(samples);
    this.lengthS = this.samples.length / rate_hz;
    this.endS = start_s + this.lengthS;
    this.segments = segments;
    this.murmurSpans = murmur_spans;
    this.beats = wholeBeats(segments);
    this.whole = analytic(this.samples, rate_hz, LOWEST_HZ);
    this.high = analytic(this.samples, rate_hz, MURMUR_BAND_HZ);
    this.peak = usualPeak(this.whole.real, rate_hz);
    this.highPeaks = stretchPeaks(this.high.real, Math.round(MOMENT_S * rate_hz));
    this.highQuiet = quantile(this.highPeaks.filter(isSound), 0.25) ?? 1;
    // S1 and S2 may run over the murmur band's scale, so that a faint murmur fills a part of it.
    // A loud murmur widens the scales, so that its shape stays visible.
    const murmur = this.measureMurmur();
    this.highScale = Math.max(7 * this.highQuiet, 1.5 * murmur, usualPeak(this.high.real, rate_hz) / 8);
    this.extraRangeDb = clamp(20 * Math.log10(murmur / this.highQuiet) - 10, 0, 25);
    this.bins = Math.round((TOP_HZ * FFT_SIZE) / rate_hz);
    this.taper = hann(Math.round(SPECTRUM_S * rate_hz));
    this.real = new Float32Array(FFT_SIZE);
    this.imaginary = new Float32Array(FFT_SIZE);
    this.backgroundDb = this.measureBackground();
  }

  indexAt(timeS) {
    return clamp(Math.round((timeS - this.startS) * this.rateHz), 0, this.samples.length);
  }

  /** The usual height of the murmur band in mid-systole. */
  measureMurmur() {
    const heights = this.beats.map(([, fromS, toS]) => {
      const marginS = (toS - fromS) / 4;
      return peak(this.high.real.subarray(this.indexAt(fromS + marginS), this.indexAt(toS - marginS)));
    });
    return median(heights) ?? 0;
  }

  /** The level of each frequency around a time, in dB. */
  spectrumDb(timeS) {
    const { real, imaginary, taper } = this;
    const first = this.indexAt(timeS) - (taper.length >> 1);
    real.fill(0);
    for (let index = 0; index < taper.length; index++) {
      real[index] = (this.whole.real[first + index] ?? 0) * taper[index];
    }
    fft(real, imaginary.fill(0));
    const levels = new Float32Array(this.bins);
    for (let bin = 0; bin < this.bins; bin++) {
      levels[bin] = 10 * Math.log10(real[bin] ** 2 + imaginary[bin] ** 2 + 1e-3);
    }
    return levels;
  }

  /** Each frequency's level in the quiet moments. A murmur is what stands above it, however loud a knock is. */
  measureBackground() {
    const count = 400;
    const floorDb = 20 * Math.log10(this.peak) - 50; // a gated recording has no background of its own
    const spectra = Array.from({ length: count }, (_, index) =>
      this.spectrumDb(this.startS + (this.lengthS * (index + 0.5)) / count),
    );
    const sounding = spectra.filter((levels) => levels.some((level) => level > floorDb));
    return Float32Array.from({ length: this.bins }, (_, bin) => {
      const quiet = quantile(
        sounding.map((levels) => levels[bin]),
        0.3,
      );
      return Math.max(quiet ?? floorDb, floorDb);
    });
  }

  /** The start of the most telling stretch of this length: one with the murmur or with beats, and little noise. */
  bestStartS(lengthS) {
    const marks = this.murmurSpans.length ? this.murmurSpans : this.beats;
    const starts = marks.map(([fromS]) => clamp(fromS - 0.3, this.startS, this.endS - lengthS));
    const counts = starts.map(
      (fromS) => marks.filter(([timeS]) => timeS >= fromS && timeS < fromS + lengthS).length,
    );
    const enough = Math.min(Math.max(...counts), lengthS); // a mark a second
    const scores = starts.map((fromS, index) => {
      const first = Math.floor((fromS - this.startS) / MOMENT_S);
      const peaks = this.highPeaks.slice(first, first + lengthS / MOMENT_S);
      const noise = peaks.reduce((sum, height) => sum + Math.log(Math.max(1, height / this.highQuiet)), 0);
      return 2 * Math.min(1, counts[index] / enough) - noise / peaks.length;
    });
    return starts[scores.indexOf(Math.max(...scores))] ?? this.startS;
  }

  /** The whole beat at this time, or else the nearest. */
  beatAt(timeS) {
    const distance = (edges) => Math.max(edges[0] - timeS, timeS - edges.at(-1) + 1e-6);
    return this.beats.reduce((best, edges) => (distance(edges) < distance(best) ? edges : best));
  }
}

/** The five edges of each beat whose four states follow each other. The first and last segment are cut off. */
function wholeBeats(segments) {
  const beats = [];
  for (let first = 1; first + STATES.length < segments.length; first++) {
    const parts = segments.slice(first, first + STATES.length);
    const follows = ([startS, , state], index) =>
      state === STATES[index] && (index === 0 || startS - parts[index - 1][1] < 0.01);
    if (parts.every(follows)) beats.push([...parts.map(([startS]) => startS), parts.at(-1)[1]]);
  }
  return beats;
}
