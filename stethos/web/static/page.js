// What all parts of the page use.

export const byId = (id) => document.getElementById(id);

export const dateAndTime = (iso) => new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** Run an action, and show in `place` why it failed, if it does. */
export async function attempt(action, place = byId("problem")) {
  place.replaceChildren();
  try {
    await action();
  } catch (error) {
    place.replaceChildren(error.message);
    place.scrollIntoView({ block: "nearest" });
  }
}

/** Handle a form without leaving the page. A second press is ignored until the first has been answered. */
export function onSubmit(form, action) {
  let isBusy = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    await attempt(() => action(Object.fromEntries(new FormData(form))), form.querySelector(".problem"));
    isBusy = false;
  };
}

/** Whether the user agrees to something that cannot be undone. */
export function agreesTo(title, text, verb) {
  const dialog = byId("question");
  byId("question-title").textContent = title;
  byId("question-text").textContent = text;
  dialog.querySelector(".danger").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
