// The form on the page about the HTTP interface.

import { call } from "./api.js";

const form = document.getElementById("try");
form.onsubmit = async (event) => {
  event.preventDefault();
  const answer = await call("POST", "screen", new FormData(form)).catch(({ message }) => ({ detail: message }));
  Object.assign(form.querySelector("pre"), { hidden: false, textContent: JSON.stringify(answer, null, 2) });
};
