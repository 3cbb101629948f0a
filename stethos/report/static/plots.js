// The drawings. Positions are percentages, so a drawing fits any width while its labels keep their size.

import { html, svg } from "./dom.js";
import { clamp, median, peak, quantile } from "./signal.js";
import { MURMUR_BAND_HZ, STATES, TOP_HZ } from "./sound.js";

const SHADES = [
  [255, 255, 255],
  [190, 218, 238],
  [82, 150, 203],
  [24, 78, 140],
  [8, 22, 62],
];
// White starts this far above the background, and the darkest shade a range higher. An average is less noisy.
const STRIP_SHADING = { whiteDb: 4, rangeDb: 22 };
const AVERAGE_SHADING = { whiteDb: 1.5, rangeDb: 15 };
const LEAST_BEATS = 3;
const PAPER_WIDTH_PX = 620; // of a plot across A4
const PAPER_STRIP_S = 5;
const PAPER_BESIDE_BEAT = 0.68; // the share of the width that the average beat leaves
const LABEL_PX = 15; // the room that "S1" needs

const PALETTE = Array.from({ length: 256 }, (_, index) => {
  const place = (index / 256) * (SHADES.length - 1);
  const [from, to] = SHADES.slice(Math.floor(place));
  return [...from.map((value, channel) => value + (to[channel] - value) * (place % 1)), 255];
});

const percent = (share) => `${(100 * share).toFixed(3)}%`;

/** An SVG whose own units, `width` by 2 with 0 in the middle, are stretched over the room that it gets. */
function stretched(width, ...shapes) {
  return svg("svg", { viewBox: `0 -1 ${width} 2`, preserveAspectRatio: "none" }, shapes);
}

function spectrogram(columns, backgroundDb, { whiteDb, rangeDb }, extraRangeDb, contrast) {
  const shadesPerDb = (255 * Math.sqrt(contrast)) / (rangeDb + extraRangeDb);
  const canvas = html("canvas", { width: columns.length, height: backgroundDb.length });
  const image = new ImageData(canvas.width, canvas.height);
  columns.forEach((levels, x) => {
    for (let bin = 0; bin < levels.length; bin++) {
      const shade = clamp(Math.floor(shadesPerDb * (levels[bin] - backgroundDb[bin] - whiteDb)), 0, 255);
      image.data.set(PALETTE[shade], 4 * ((canvas.height - 1 - bin) * canvas.width + x));
    }
  });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}

/** A path through each column's two extremes, in the order in which they came. */
function trace(samples, fullScale, columns) {
  const step = Math.max(1, Math.floor(samples.length / columns));
  const points = [];
  for (let start = 0; start < samples.length; start += step) {
    let low = start;
    let high = start;
    for (let index = start; index < Math.min(start + step, samples.length); index++) {
      if (samples[index] < samples[low]) low = index;
      if (samples[index] > samples[high]) high = index;
    }
    for (const index of new Set([Math.min(low, high), Math.max(low, high)])) {
      points.push(`${index} ${clamp(-samples[index] / fullScale, -1, 1).toFixed(3)}`);
    }
  }
  return svg("path", { class: "trace", d: `M${points.join(" ")}` });
}

function frequencyAxis() {
  const labels = [`${TOP_HZ} Hz`, TOP_HZ / 2, 0];
  return html(
    "div",
    { class: "hz" },
    labels.map((label) => html("span", {}, label)),
  );
}

function timeAxis(startS, lengthS, widthPx) {
  const stepS = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20].find((step) => (step / lengthS) * widthPx > 56) ?? 60;
  const ticks = [];
  for (let count = Math.ceil(startS / stepS); count * stepS <= startS + lengthS; count++) {
    const x = percent((count * stepS - startS) / lengthS);
    ticks.push(svg("line", { x1: x, x2: x, y2: 4 }));
    ticks.push(svg("text", { x, y: 14 }, `${Number((count * stepS).toFixed(2))} s`));
  }
  return svg("svg", { class: "axis" }, ticks);
}

/** The waveform with S1 and S2, the murmur's marks and the spectrogram, from `startS` for `lengthS`. */
export function drawStrip(sound, startS, lengthS, widthPx, contrast) {
  const endS = Math.min(startS + lengthS, sound.endS);
  const share = (timeS) => (clamp(timeS, startS, endS) - startS) / lengthS;
  const box = (fromS, toS) => ({ x: percent(share(fromS)), width: percent(share(toS) - share(fromS)) });
  const inSight = ([fromS, toS]) => toS > startS && fromS < endS;

  const segments = sound.segments.filter(inSight);
  const heartSounds = segments.filter(([, , state]) => state === "S1" || state === "S2");
  const systoleS = median(sound.beats.map((edges) => edges[2] - edges[0])) ?? 0.25;
  const roomPx = (systoleS / lengthS) * widthPx;
  const labels = segments.map(([fromS, toS, state]) => {
    const fits = roomPx > LABEL_PX * ({ S1: 0.5, S2: 1 }[state] ?? 6);
    const middleS = (fromS + toS) / 2;
    const shown = fits && middleS > startS && middleS < endS;
    return shown && svg("text", { class: state, x: percent(share(middleS)), y: 12 }, state);
  });
  const bands = () =>
    heartSounds.map(([fromS, toS, state]) =>
      svg("rect", { class: state, ...box(fromS, toS), height: "100%" }),
    );
  const lane = (name, signal, fullScale) => {
    const samples = signal.real.subarray(sound.indexAt(startS), sound.indexAt(endS));
    const line = stretched(lengthS * sound.rateHz, trace(samples, fullScale, widthPx * share(endS)));
    return [html("div", { class: "lane-name" }, name), svg("svg", { class: "wave" }, bands(), line)];
  };

  const count = Math.max(1, Math.round(Math.min(widthPx, 1200, lengthS / 0.003) * share(endS)));
  const columns = Array.from({ length: count }, (_, x) =>
    sound.spectrumDb(startS + ((x + 0.5) * (endS - startS)) / count),
  );
  const picture = spectrogram(columns, sound.backgroundDb, STRIP_SHADING, sound.extraRangeDb, contrast);
  picture.style.width = percent(share(endS));
  const murmurs = sound.murmurSpans
    .filter(inSight)
    .map(([fromS, toS]) => svg("rect", { class: "murmur", ...box(fromS, toS), y: 5, height: 5 }));

  const name = `Waveform and spectrogram from second ${startS.toFixed(1)} to ${endS.toFixed(1)}`;
  return html(
    "div",
    { class: "plot strip", role: "img", "aria-label": name },
    svg("svg", { class: "names" }, labels),
    lane("All sound", sound.whole, (1.3 * sound.peak) / contrast),
    lane(`Above ${MURMUR_BAND_HZ} Hz`, sound.high, sound.highScale / contrast),
    svg("svg", { class: "marks" }, murmurs),
    frequencyAxis(),
    html("div", { class: "spectrogram" }, picture),
    timeAxis(startS, lengthS, widthPx),
  );
}

/** The whole sound, small, to find one's place in it. */
export function drawOverview(sound) {
  const share = (timeS) => (timeS - sound.startS) / sound.lengthS;
  const murmurs = sound.murmurSpans.map(([fromS, toS]) => {
    const width = percent(share(toS) - share(fromS));
    return svg("rect", { class: "murmur", x: percent(share(fromS)), width, y: "90%", height: "10%" });
  });
  const line = stretched(sound.samples.length, trace(sound.whole.real, 1.6 * sound.peak, 600));
  return svg("svg", { "aria-hidden": "true" }, line, murmurs);
}

/** The median over the beats, after each state of each beat is stretched to that state's median length. */
export function averageBeat(sound) {
  if (sound.beats.length < LEAST_BEATS) return null;
  const beats = sound.beats.filter((_, index) => index % Math.ceil(sound.beats.length / 60) === 0);
  const lengthsS = STATES.map((_, state) => median(beats.map((edges) => edges[state + 1] - edges[state])));
  const stepS = lengthsS.reduce((sum, lengthS) => sum + lengthS) / 90;
  const counts = lengthsS.map((lengthS) => Math.max(1, Math.round(lengthS / stepS)));
  const columnTimes = counts.flatMap((count, state) =>
    Array.from({ length: count }, (_, column) =>
      beats.map((edges) => edges[state] + ((edges[state + 1] - edges[state]) * (column + 0.5)) / count),
    ),
  );
  const envelope = ({ real, imaginary }) => {
    const heightAt = (timeS) => {
      const [first, last] = [sound.indexAt(timeS - 0.005), sound.indexAt(timeS + 0.005)];
      let sum = 0;
      for (let index = first; index < last; index++)
        sum += Math.sqrt(real[index] ** 2 + imaginary[index] ** 2);
      return sum / Math.max(1, last - first);
    };
    return columnTimes.map((times) => median(times.map(heightAt)));
  };
  const spectra = columnTimes.map((times) => {
    const levels = times.map((timeS) => sound.spectrumDb(timeS));
    const across = new Float32Array(levels.length);
    return sound.backgroundDb.map((_, bin) => {
      for (let beat = 0; beat < levels.length; beat++) across[beat] = levels[beat][bin];
      return across.sort()[across.length >> 1];
    });
  });
  const backgroundDb = sound.backgroundDb.map((floorDb, bin) =>
    Math.max(
      floorDb,
      quantile(
        spectra.map((levels) => levels[bin]),
        0.2,
      ),
    ),
  );
  const [whole, high] = [sound.whole, sound.high].map(envelope);
  return { count: beats.length, lengthsS, counts, spectra, backgroundDb, whole, high };
}

export function drawAverageBeat(sound, beat, contrast) {
  const total = beat.spectra.length;
  const states = STATES.map((name, state) => {
    const left = beat.counts.slice(0, state).reduce((sum, count) => sum + count, 0) / total;
    const width = beat.counts[state] / total;
    return {
      name,
      left,
      width,
      x: percent(left + width / 2),
      ms: 10 * Math.round(100 * beat.lengthsS[state]),
    };
  });
  const bands = () =>
    states.map(({ name, left, width }) =>
      svg("rect", { class: name, x: percent(left), width: percent(width), height: "100%" }),
    );
  const lane = (heights, fullScale) => {
    const upper = heights.map((height, x) => [x + 0.5, Math.min(1, height / fullScale).toFixed(3)]);
    const points = [...upper, ...upper.map(([x, y]) => [x, -y]).reverse()].join(" ");
    return svg("svg", { class: "wave" }, bands(), stretched(total, svg("polygon", { points })));
  };
  const label = `Average of ${beat.count} beats`;
  return html(
    "div",
    { class: "plot beat", role: "img", "aria-label": label },
    svg(
      "svg",
      { class: "names" },
      states.map(({ name, x }) => svg("text", { class: name, x, y: 12 }, name)),
    ),
    lane(beat.whole, (1.05 * peak(beat.whole) + 1e-9) / contrast),
    lane(beat.high, (0.5 * sound.highScale) / contrast),
    svg("svg", { class: "marks" }, svg("text", { x: "50%", y: 9 }, label)),
    html(
      "div",
      { class: "spectrogram" },
      spectrogram(beat.spectra, beat.backgroundDb, AVERAGE_SHADING, sound.extraRangeDb, contrast),
    ),
    svg(
      "svg",
      { class: "axis" },
      states.map(({ name, x, ms }) => svg("text", { x, y: 14 }, name === "diastole" ? `${ms} ms` : ms)),
    ),
  );
}

/** A strip beside the average beat and a second below, whatever the screen shows. */
export function drawForPaper(sound, beat, contrast) {
  const firstLengthS = PAPER_STRIP_S * (beat ? PAPER_BESIDE_BEAT : 1);
  const startS = sound.bestStartS(firstLengthS + PAPER_STRIP_S);
  const strip = (fromS, lengthS) =>
    drawStrip(sound, fromS, lengthS, (PAPER_WIDTH_PX * lengthS) / PAPER_STRIP_S, contrast);
  return html(
    "div",
    { class: "printed print-only" },
    html(
      "div",
      { class: "plots" },
      strip(startS, firstLengthS),
      beat && drawAverageBeat(sound, beat, contrast),
    ),
    sound.lengthS > firstLengthS + 1 && strip(startS + firstLengthS, PAPER_STRIP_S),
  );
}
