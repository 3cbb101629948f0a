// The listener's choices. Controls and players both follow this one object, so they cannot disagree.

const STORAGE_KEY = "stethos.listening";

class Settings extends EventTarget {
  output = "speakers";
  volume = 0.8;

  change(values) {
    Object.assign(this, values);
    try {
      localStorage.setItem(STORAGE_KEY, JSON.stringify({ output: this.output, volume: this.volume }));
    } catch {
      // Where storage is forbidden, the choices last as long as the page.
    }
    this.dispatchEvent(new Event("change"));
  }

  load() {
    try {
      const { output, volume } = JSON.parse(localStorage.getItem(STORAGE_KEY));
      if (output === "speakers" || output === "headphones") this.output = output;
      if (volume >= 0 && volume <= 1) this.volume = Number(volume);
    } catch {
      // Nothing is stored yet, or storage is forbidden.
    }
    this.dispatchEvent(new Event("change"));
  }
}

export const settings = new Settings();
settings.load();
addEventListener("storage", () => settings.load()); // another tab changed them
addEventListener("pageshow", () => settings.load()); // they may have changed before Back was pressed
