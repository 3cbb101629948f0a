// Plain samples from a sound input.

// Each of these is made for speech, and can erase a murmur or invent one.
const PROCESSING = {
  echoCancellation: "echo cancellation",
  noiseSuppression: "noise suppression",
  autoGainControl: "gain control",
  voiceIsolation: "voice isolation",
};
const MISSING = "No stethoscope or microphone was found. Plug it in, switch it on, and press Record again.";
const ADVICE = {
  NotAllowedError:
    "The browser may not use the microphone. Click the icon to the left of the address, allow the microphone, " +
    "and press Record again. If that does not help, allow it for the browser in the computer's privacy settings.",
  NotFoundError: MISSING,
  OverconstrainedError: "The chosen input is not connected. Plug it in or choose another, and press Record again.",
  NotReadableError: "The input cannot be opened. Close other programs that use it, and press Record again.",
};
const NOT_SECURE =
  "Browsers allow recording only on the computer that runs Stethos. Record there, or add files here.";
const WAV_HEADER_BYTES = 44;
const FULL_SCALE = 32768;

// Fetched now, so that recording still works when the server has gone.
const captureAddress = URL.createObjectURL(await (await fetch("/static/capture.js")).blob());

export async function listInputs() {
  const devices = (await navigator.mediaDevices?.enumerateDevices()) ?? [];
  return devices.filter((device) => device.kind === "audioinput" && device.deviceId);
}

/** One recording, from `Take.start` to `stop`. */
export class Take {
  /** Blocks of 16-bit samples, each as { mono, stereo }. They are converted as they come, so that Stop is quick. */
  blocks = [];
  frames = 0;
  isStereo = false;

  /** Throws an Error whose message is advice. `onEnded` is called if the input is unplugged. */
  static async start(deviceId, onEnded) {
    if (!navigator.mediaDevices) throw new Error(NOT_SECURE);
    const take = new Take();
    try {
      await take.#open(deviceId, onEnded);
    } catch (error) {
      take.stop();
      throw new Error(ADVICE[error.name] ?? `The recording could not start: ${error.message}`);
    }
    return take;
  }

  async #open(deviceId, onEnded) {
    const audio = Object.fromEntries(Object.keys(PROCESSING).map((name) => [name, false]));
    if (deviceId) audio.deviceId = { exact: deviceId }; // never the laptop's own microphone in its place
    this.stream = await navigator.mediaDevices.getUserMedia({ audio });
    const [track] = this.stream.getAudioTracks();
    track.onended = onEnded;
    this.settings = track.getSettings();
    this.context = new AudioContext({ sampleRate: this.settings.sampleRate });
    await this.context.audioWorklet.addModule(captureAddress);
    const capture = new AudioWorkletNode(this.context, "capture", { numberOfOutputs: 0 });
    capture.port.onmessage = ({ data }) => this.#add(data);
    this.context.createMediaStreamSource(this.stream).connect(capture);
    await this.context.resume();
  }

  #add(channels) {
    const [left, right] = channels.map(toIntegers);
    const stereo = new Int16Array(2 * left.length);
    for (let frame = 0; frame < left.length; frame++) {
      stereo[2 * frame] = left[frame];
      stereo[2 * frame + 1] = right[frame];
      this.isStereo ||= left[frame] !== right[frame];
    }
    this.blocks.push({ mono: left, stereo });
    this.frames += left.length;
  }

  get rateHz() {
    return this.context.sampleRate;
  }

  get seconds() {
    return this.frames / this.rateHz;
  }

  /** The names of what the browser would not turn off. */
  get processing() {
    return Object.keys(PROCESSING).filter((name) => this.settings[name]).map((name) => PROCESSING[name]);
  }

  stop() {
    this.stream?.getTracks().forEach((track) => track.stop());
    this.context?.close();
  }

  /** How many blocks hold this much sound. */
  blocksIn(seconds) {
    return Math.ceil((seconds * this.rateHz) / this.blocks[0].mono.length);
  }

  /** The last seconds, or everything, as a WAV file. Channels that differ stay apart: a mix could cancel the heart. */
  toWav(seconds = Infinity) {
    const parts = this.blocks.slice(-this.blocksIn(seconds)).map(({ mono, stereo }) => (this.isStereo ? stereo : mono));
    const header = wavHeader(parts.length * parts[0].byteLength, this.isStereo ? 2 : 1, this.rateHz);
    return new Blob([header, ...parts], { type: "audio/wav" });
  }
}

function toIntegers(samples) {
  const integers = new Int16Array(samples.length);
  samples.forEach((sample, index) => {
    integers[index] = Math.max(-FULL_SCALE, Math.min(FULL_SCALE - 1, Math.round(sample * FULL_SCALE)));
  });
  return integers;
}

function wavHeader(dataBytes, channels, rateHz) {
  const bytes = new Uint8Array(WAV_HEADER_BYTES);
  const header = new DataView(bytes.buffer);
  const text = (offset, word) => bytes.set(new TextEncoder().encode(word), offset);
  text(0, "RIFF");
  header.setUint32(4, WAV_HEADER_BYTES - 8 + dataBytes, true);
  text(8, "WAVEfmt ");
  header.setUint32(16, 16, true); // the length of this chunk
  header.setUint16(20, 1, true); // PCM
  header.setUint16(22, channels, true);
  header.setUint32(24, rateHz, true);
  header.setUint32(28, rateHz * channels * 2, true); // bytes a second
  header.setUint16(32, channels * 2, true); // bytes a frame
  header.setUint16(34, 16, true); // bits a sample
  text(36, "data");
  header.setUint32(40, dataBytes, true);
  return bytes;
}
