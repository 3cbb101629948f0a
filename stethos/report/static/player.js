// Plays one Sound: at its true pitch or raised for a small speaker, slowed or not, whole or one looped beat.

import { settings } from "./settings.js";
import { analytic, clamp, stretch, upsample, usualPeak } from "./signal.js";
import { LOWEST_HZ } from "./sound.js";

const PLAYED_HZ = 16000; // browsers refuse a stethoscope's low rates
const SPEAKER_SHIFT_HZ = 250;
const PATIENCE_MS = 3000;
const FADE_S = 0.005;
const LOOP_LEAD_S = 0.04; // a loop joins in the quiet before S1

let context = null; // made at the first click, since browsers allow no sound before one
let current = null; // only one recording plays at a time

/** Loud samples at PLAYED_HZ. For speakers every frequency is raised by the same step, so the timing stays. */
function renderSound(sound, output, slowness) {
  const slow = slowness > 1 && stretch(sound.whole.real, slowness);
  const signal = slow ? analytic(slow, sound.rateHz, LOWEST_HZ) : sound.whole;
  const raised = output === "speakers";
  const gain = (raised ? 1.5 : 0.8) / usualPeak(signal.real, sound.rateHz * slowness);
  const samples = upsample(signal.real, PLAYED_HZ / sound.rateHz);
  if (raised) {
    const imaginary = upsample(signal.imaginary, PLAYED_HZ / sound.rateHz);
    for (let index = 0; index < samples.length; index++) {
      const angle = (2 * Math.PI * ((SPEAKER_SHIFT_HZ * index) % PLAYED_HZ)) / PLAYED_HZ;
      samples[index] = samples[index] * Math.cos(angle) - imaginary[index] * Math.sin(angle);
    }
  }
  // The soft limit keeps a knock from hurting the ears.
  for (let index = 0; index < samples.length; index++)
    samples[index] = 0.9 * Math.tanh(gain * samples[index]);
  return samples;
}

function fadeEnds(samples) {
  const count = Math.min(FADE_S * PLAYED_HZ, samples.length);
  for (let index = 0; index < count; index++) {
    samples[index] *= index / count;
    samples[samples.length - 1 - index] *= index / count;
  }
}

export class Player {
  slowness = 1;
  loop = null; // the edges of the looped beat
  #pausedAtS;
  #playing = null;
  #rendered = null;

  /** `onChange` is called whenever playing starts, stops or jumps. */
  constructor(sound, onChange) {
    this.sound = sound;
    this.onChange = onChange;
    this.#pausedAtS = sound.startS;
  }

  get playing() {
    return this.#playing !== null;
  }

  /** It should be playing, but the browser has found nothing to play on. */
  get stalled() {
    return (
      this.playing && context.state !== "running" && performance.now() - this.#playing.askedMs > PATIENCE_MS
    );
  }

  /** The start and end of what is played. */
  get rangeS() {
    const { sound, loop } = this;
    if (!loop) return [sound.startS, sound.endS];
    return [Math.max(sound.startS, loop[0] - LOOP_LEAD_S), loop.at(-1) - LOOP_LEAD_S];
  }

  /** The time in the file of what is being heard. */
  get timeS() {
    if (!this.#playing) return this.#pausedAtS;
    const [fromS, toS] = this.rangeS;
    const heardS = Math.max(0, context.currentTime - (context.outputLatency ?? 0) - this.#playing.sinceS);
    const timeS = this.#pausedAtS + heardS / this.slowness;
    return this.loop ? fromS + ((timeS - fromS) % (toS - fromS)) : Math.min(timeS, toS);
  }

  play() {
    this.#stop();
    if (current !== this) current?.release();
    current = this;
    if (navigator.audioSession) navigator.audioSession.type = "playback"; // or an iPhone's silent switch mutes it
    context ??= new AudioContext({ sampleRate: PLAYED_HZ });
    context.resume();

    const [fromS, toS] = this.rangeS;
    if (this.#pausedAtS < fromS || this.#pausedAtS >= toS - 0.01) this.#pausedAtS = fromS;
    const source = new AudioBufferSourceNode(context, { buffer: this.#buffer(), loop: this.loop !== null });
    const volume = new GainNode(context, { gain: settings.volume ** 2 });
    source.connect(volume).connect(context.destination);
    source.onended = () => this.change({ timeS: this.sound.startS }, false);
    source.start(0, (this.#pausedAtS - fromS) * this.slowness);
    this.#playing = { source, volume, sinceS: context.currentTime, askedMs: performance.now() };
    this.onChange();
  }

  pause() {
    this.change({}, false);
  }

  /** Pause, and free the memory that playing took. */
  release() {
    this.pause();
    this.#rendered = null;
  }

  /** Set any of `timeS`, `slowness` and `loop`. It then plays if it did before, unless `play` says otherwise. */
  change({ timeS = this.timeS, slowness = this.slowness, loop = this.loop }, play = this.playing) {
    this.#stop();
    this.#pausedAtS = clamp(timeS, this.sound.startS, this.sound.endS);
    this.slowness = slowness;
    this.loop = loop;
    if (play) this.play();
    else this.onChange();
  }

  followSettings() {
    if (!this.#playing) return;
    if (this.#rendered.output !== settings.output) this.play();
    else this.#playing.volume.gain.value = settings.volume ** 2;
  }

  #stop() {
    if (!this.#playing) return;
    this.#pausedAtS = this.timeS;
    this.#playing.source.onended = null;
    this.#playing.source.stop();
    this.#playing.volume.disconnect();
    this.#playing = null;
  }

  #buffer() {
    const { sound, slowness } = this;
    const { output } = settings;
    if (this.#rendered?.output !== output || this.#rendered.slowness !== slowness) {
      this.#rendered = { output, slowness, samples: renderSound(sound, output, slowness) };
    }
    const indices = this.rangeS.map((timeS) => Math.round((timeS - sound.startS) * slowness * PLAYED_HZ));
    const samples = this.#rendered.samples.slice(...indices);
    fadeEnds(samples);
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: PLAYED_HZ });
    buffer.copyToChannel(samples, 0);
    return buffer;
  }
}

settings.addEventListener("change", () => current?.followSettings());
addEventListener("pagehide", () => current?.pause());
