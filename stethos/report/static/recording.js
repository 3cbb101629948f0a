// One recording's plots and controls. It is an element of its own so that it falls silent when it is removed.

import { aroundPrinting, html } from "./dom.js";
import { Player } from "./player.js";
import { averageBeat, drawAverageBeat, drawForPaper, drawOverview, drawStrip } from "./plots.js";
import { settings } from "./settings.js";
import { clamp } from "./signal.js";
import { Sound } from "./sound.js";

const SHORTEST_WINDOW_S = 0.25;
const PIXELS_PER_S = 190; // at first; a child's systole is then about 30 pixels wide

class RecordingViewer extends HTMLElement {
  contrast = 1;

  /** `view` is the `sound` of a recording in view.py. */
  constructor(view, title) {
    super();
    this.view = view;
    this.name = title;
  }

  connectedCallback() {
    this.connection = new AbortController();
    const { signal } = this.connection;
    settings.addEventListener("change", () => this.sound && this.showSettings(), { signal });
    aroundPrinting(
      () => this.drawForPrint(),
      () => this.querySelector(".printed")?.remove(),
      signal,
    );
    // The next step is painted first. Each recording follows in a task of its own, once it is near the screen.
    const approach = (entries) =>
      entries.at(-1).isIntersecting && setTimeout(() => signal.aborted || this.build());
    this.observers = [
      new IntersectionObserver(approach, { rootMargin: "2500px" }),
      new ResizeObserver(() => this.sound && this.resize()),
    ];
    for (const observer of this.observers) observer.observe(this);
  }

  disconnectedCallback() {
    this.connection.abort();
    for (const observer of this.observers) observer.disconnect();
    this.player?.release();
  }

  build() {
    if (this.sound) return;
    const sound = (this.sound = new Sound(this.view));
    this.player = new Player(sound, () => this.showPlayer());
    this.beat = averageBeat(sound);
    this.cursor = html("div", { class: "cursor" });
    this.looped = html("div", { class: "looped" });
    this.surface = this.makeSurface();
    this.stripHolder = html("div");
    this.beatHolder = html("div", { class: "beat-holder" });
    const advice = "The browser cannot play sound. Connect speakers or headphones, and reload the page.";
    this.noSpeaker = html("p", { class: "note screen-only", role: "alert", hidden: "" }, advice);
    this.frame = html("div", { class: "frame" });
    this.prepend(
      this.makeControls(),
      this.noSpeaker,
      html(
        "div",
        { class: "plots" },
        html(
          "div",
          { class: "timeline" },
          html("div", { class: "stack" }, this.stripHolder, this.surface),
          this.makeOverview(),
        ),
        this.beat && this.beatHolder,
      ),
    );
    this.widthPx = this.surface.clientWidth || PIXELS_PER_S;
    const lengthS = Math.min(sound.lengthS, Math.max(2, this.widthPx / PIXELS_PER_S));
    this.setWindow(sound.bestStartS(lengthS), lengthS);
    this.player.change({ timeS: this.startS });
    this.drawBeat();
    this.showSettings();
  }

  makeControls() {
    const button = (text, onclick, attributes) =>
      html("button", { type: "button", onclick, ...attributes }, text);
    const select = (name, options, choose) =>
      html(
        "select",
        { "aria-label": name, autocomplete: "off", onchange: (event) => choose(event.target.value) },
        options.map(([value, text]) => html("option", { value }, text)),
      );
    const slider = (limits, choose) =>
      html("input", {
        type: "range",
        autocomplete: "off",
        ...limits,
        oninput: (event) => choose(event.target.valueAsNumber),
      });

    this.playButton = button("Play", () => this.togglePlay(), { class: "play" });
    this.loopButton = button("Loop a beat", () => this.toggleLoop());
    this.loopButton.disabled = this.sound.beats.length === 0;
    this.speed = select(
      "Speed",
      [
        [1, "Normal speed"],
        [2, "Half speed"],
        [3, "Third speed"],
      ],
      (slowness) => this.player.change({ slowness: Number(slowness) }),
    );
    this.output = select(
      "Sound",
      [
        ["speakers", "Speakers: raised pitch"],
        ["headphones", "Headphones: true pitch"],
      ],
      (output) => settings.change({ output }),
    );
    this.volume = slider({ min: 0, max: 1, step: 0.05 }, (volume) => settings.change({ volume }));
    const contrast = slider({ min: -1, max: 3, step: 0.25, value: 0 }, (doublings) => {
      this.contrast = 2 ** doublings;
      this.setWindow(this.startS, this.lengthS);
      this.drawBeat();
    });
    return html(
      "div",
      { class: "controls", role: "group", "aria-label": `Controls for ${this.name}` },
      this.playButton,
      this.loopButton,
      html(
        "span",
        { class: "zoom" },
        button("−", () => this.zoom(2), { "aria-label": "Zoom out", title: "Zoom out" }),
        html("span", { "aria-hidden": "true" }, "Zoom"),
        button("+", () => this.zoom(0.5), { "aria-label": "Zoom in", title: "Zoom in" }),
      ),
      this.speed,
      this.output,
      html("label", {}, "Volume", this.volume),
      html("label", {}, "Contrast", contrast),
    );
  }

  /** What lies over the plots: a click plays from there, a drag moves them, and it takes the keys. */
  makeSurface() {
    let drag = null;
    const timeAt = (event) =>
      this.startS +
      ((event.clientX - this.surface.getBoundingClientRect().left) / this.widthPx) * this.lengthS;
    const attributes = {
      class: "surface",
      role: "slider",
      tabindex: 0,
      "aria-label": `Position in ${this.name}`,
      "aria-valuemin": this.sound.startS.toFixed(2),
      "aria-valuemax": this.sound.endS.toFixed(2),
      onkeydown: (event) => this.pressKey(event),
      onpointerdown: (event) => {
        drag = { x: event.clientX, timeS: timeAt(event), moved: false };
        this.surface.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => {
        if (!drag || !this.surface.hasPointerCapture(event.pointerId)) return;
        drag.moved ||= Math.abs(event.clientX - drag.x) > 5;
        if (drag.moved) this.setWindow(this.startS + drag.timeS - timeAt(event), this.lengthS);
      },
      onclick: (event) => drag?.moved || this.seek(timeAt(event), true),
      onwheel: (event) => {
        if (event.ctrlKey) this.zoom(2 ** clamp(event.deltaY / 100, -0.5, 0.5), timeAt(event));
        else if (Math.abs(event.deltaX) <= Math.abs(event.deltaY))
          return; // the page scrolls
        else this.setWindow(this.startS + (event.deltaX / this.widthPx) * this.lengthS, this.lengthS);
        event.preventDefault();
      },
    };
    return html("div", attributes, this.looped, this.cursor);
  }

  makeOverview() {
    const move = (event) => {
      const { left, width } = overview.getBoundingClientRect();
      const timeS = this.sound.startS + ((event.clientX - left) / width) * this.sound.lengthS;
      this.setWindow(timeS - this.lengthS / 2, this.lengthS);
    };
    const attributes = {
      class: "overview",
      title: "The whole recording. Click or drag to move through it.",
      onpointerdown: (event) => overview.setPointerCapture(event.pointerId),
      onpointermove: (event) => overview.hasPointerCapture(event.pointerId) && move(event),
      onclick: (event) => {
        move(event);
        this.seek(this.player.loop ? this.startS + this.lengthS / 2 : this.startS);
      },
    };
    const overview = html("div", attributes, drawOverview(this.sound), this.frame);
    return overview;
  }

  pressKey(event) {
    const action = {
      " ": () => this.togglePlay(),
      ArrowLeft: () => this.step(-1),
      ArrowRight: () => this.step(1),
      PageUp: () => this.seek(this.player.timeS - this.lengthS),
      PageDown: () => this.seek(this.player.timeS + this.lengthS),
      Home: () => this.seek(this.sound.startS),
      End: () => this.seek(this.sound.endS),
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      l: () => this.loopButton.click(),
      L: () => this.loopButton.click(),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  togglePlay() {
    this.player.change({}, !this.player.playing);
  }

  /** The time of the cursor if it is in sight, or else the middle of the plots. */
  get focusS() {
    return this.inSight(this.player.timeS) ? this.player.timeS : this.startS + this.lengthS / 2;
  }

  inSight(timeS) {
    return timeS >= this.startS && timeS <= this.startS + this.lengthS;
  }

  toggleLoop() {
    if (this.player.loop) {
      this.player.change({ loop: null });
      this.setWindow(this.player.timeS - this.lengthBeforeLoopS / 2, this.lengthBeforeLoopS);
    } else {
      this.lengthBeforeLoopS = this.lengthS;
      this.loopBeat(this.sound.beatAt(this.focusS), true);
    }
  }

  loopBeat(edges, play) {
    const lengthS = edges.at(-1) - edges[0];
    this.setWindow(edges[0] - 0.25 * lengthS, 1.4 * lengthS);
    this.player.change({ loop: edges, timeS: edges[0] }, play);
  }

  seek(timeS, play = this.player.playing) {
    if (this.player.loop) return this.loopBeat(this.sound.beatAt(timeS), play);
    this.player.change({ timeS }, play);
    if (!this.inSight(this.player.timeS))
      this.setWindow(this.player.timeS - 0.1 * this.lengthS, this.lengthS);
  }

  /** To the next or the previous beat, or by a second where there is none. */
  step(direction) {
    const timeS = this.player.loop?.[0] ?? this.player.timeS;
    const starts = this.sound.beats.map((edges) => edges[0]);
    const graceS = this.player.playing && !this.player.loop ? 0.3 : 0.01; // or going back would never get far
    const next =
      direction > 0
        ? starts.find((startS) => startS > timeS + 0.01)
        : starts.findLast((startS) => startS < timeS - graceS);
    this.seek(next ?? timeS + direction);
  }

  zoom(factor, aroundS) {
    const lengthS = clamp(
      this.lengthS * factor,
      Math.min(SHORTEST_WINDOW_S, this.sound.lengthS),
      this.sound.lengthS,
    );
    const fixedS = aroundS ?? this.focusS;
    this.setWindow(fixedS - ((fixedS - this.startS) * lengthS) / this.lengthS, lengthS);
  }

  resize() {
    const widthPx = this.surface.clientWidth;
    if (widthPx === 0) return this.player.playing && this.player.pause(); // it was hidden
    if (widthPx === this.widthPx) return;
    this.widthPx = widthPx;
    this.setWindow(this.startS, this.lengthS);
  }

  setWindow(startS, lengthS) {
    const { sound } = this;
    this.lengthS = Math.min(lengthS, sound.lengthS);
    this.startS = clamp(startS, sound.startS, sound.endS - this.lengthS);
    this.stripHolder.replaceChildren(
      drawStrip(sound, this.startS, this.lengthS, this.widthPx, this.contrast),
    );
    this.frame.style.left = `${(100 * (this.startS - sound.startS)) / sound.lengthS}%`;
    this.frame.style.width = `${(100 * this.lengthS) / sound.lengthS}%`;
    this.showCursor();
  }

  drawBeat() {
    if (this.beat) this.beatHolder.replaceChildren(drawAverageBeat(this.sound, this.beat, this.contrast));
  }

  drawForPrint() {
    const sound = this.sound ?? new Sound(this.view);
    this.append(drawForPaper(sound, this.beat ?? averageBeat(sound), this.contrast));
  }

  showSettings() {
    this.output.value = settings.output;
    this.volume.value = settings.volume;
  }

  showPlayer() {
    const { playing, loop } = this.player;
    this.playButton.textContent = playing ? "Pause" : "Play";
    this.loopButton.setAttribute("aria-pressed", loop !== null);
    cancelAnimationFrame(this.animation);
    const follow = () => {
      const { timeS } = this.player;
      const dragged = this.matches(":has(.surface:active, .overview:active)");
      if (playing && !loop && !dragged && !this.inSight(timeS)) this.setWindow(timeS, this.lengthS);
      this.noSpeaker.hidden = !this.player.stalled;
      this.showCursor();
      if (playing) this.animation = requestAnimationFrame(follow);
    };
    follow();
  }

  showCursor() {
    const { timeS, loop, rangeS, playing } = this.player;
    const place = (seconds) => `${(100 * seconds) / this.lengthS}%`;
    this.cursor.style.left = place(timeS - this.startS);
    this.looped.hidden = !loop;
    this.looped.style.left = place(rangeS[0] - this.startS);
    this.looped.style.width = place(rangeS[1] - rangeS[0]);
    this.surface.setAttribute("aria-valuenow", timeS.toFixed(2));
    // A screen reader would talk over the heart if this text changed while it plays.
    this.surface.setAttribute("aria-valuetext", playing ? "Playing" : `${timeS.toFixed(1)} seconds`);
  }
}

customElements.define("recording-viewer", RecordingViewer);

export function recordingViewer(view, title) {
  return new RecordingViewer(view, title);
}
