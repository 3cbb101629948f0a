// Keeps a cursor on each recording's plots in step with its player. A click on a plot plays from there.
for (const recording of document.querySelectorAll(".recording")) {
  const players = [...recording.querySelectorAll("audio")];
  const choice = recording.querySelector("select");
  const scroller = recording.querySelector(".strips");
  const start = Number(recording.dataset.start), scale = Number(recording.dataset.scale);
  const player = () => players.find((audio) => !audio.hidden);

  const draw = () => {
    for (const strip of scroller.children) {
      const x = (start + player().currentTime - strip.dataset.start) * scale;
      const here = x >= 0 && x < strip.dataset.width;
      const cursor = strip.querySelector(".cursor");
      cursor.setAttribute("x", x);
      cursor.setAttribute("visibility", here ? "visible" : "hidden");
      if (here && !player().paused) {
        const seen = cursor.getBoundingClientRect().left - scroller.getBoundingClientRect().left;
        if (seen < 0 || seen > scroller.clientWidth) scroller.scrollLeft += seen - 20;
      }
    }
  };
  const follow = () => {
    draw();
    if (!player().paused) requestAnimationFrame(follow);
  };

  for (const audio of players) {
    audio.addEventListener("seeked", draw);
    audio.addEventListener("play", () => {
      for (const other of document.querySelectorAll("audio")) if (other !== audio) other.pause();
      follow();
    });
  }
  choice.addEventListener("change", () => {
    const { currentTime, paused } = player();
    players.forEach((audio, index) => (audio.hidden = index !== choice.selectedIndex));
    player().currentTime = currentTime;
    if (!paused) player().play();
  });
  for (const strip of scroller.children) {
    strip.addEventListener("click", (event) => {
      const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(strip.getScreenCTM().inverse());
      player().currentTime = Math.max(0, strip.dataset.start - start + point.x / scale);
      player().play();
    });
  }
}
