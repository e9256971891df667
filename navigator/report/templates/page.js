// The page can be read without this. It adds the filter, and opens the task that a link points to.
const form = document.querySelector("form");
const tasks = [...document.querySelectorAll(".task")];

function filter() {
  const words = form.words.value.toLowerCase().split(/\s+/);
  const status = form.status.value;
  for (const task of tasks) {
    const text = task.dataset.words.toLowerCase();
    task.hidden = (status && task.dataset.status !== status) || !words.every((word) => text.includes(word));
  }
  const shown = tasks.filter((task) => !task.hidden).length;
  form.shown.value = `${shown} of ${tasks.length}`;
  document.querySelector("#no-match").hidden = shown > 0;
  history.replaceState({ words: form.words.value, status }, "");
}

function reveal() {
  const task = tasks.find((task) => `#${task.id}` === location.hash);
  if (!task) return;
  if (task.hidden) {
    form.reset();
    filter();
  }
  task.open = true;
  task.scrollIntoView();
}

// Each history entry keeps its filter. On Back, the browser itself restores the scroll position.
function arrive() {
  const saved = history.state;
  if (saved) {
    form.words.value = saved.words;
    form.status.value = saved.status;
  }
  filter();
  if (!saved) reveal();
}

// A graph that is too big for its frame opens at the task that needs the user.
for (const frame of document.querySelectorAll(".drawing")) {
  const box = frame.querySelector(".waiting, .failed, .running") ?? frame.querySelector(".box");
  const [inner, outer] = [box.getBoundingClientRect(), frame.getBoundingClientRect()];
  frame.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - outer.height / 2);
}

if (form) {
  form.hidden = false;
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("popstate", arrive);
  // A link to the current address makes no new history entry.
  addEventListener("click", (event) => {
    if (event.target.closest("a")?.hash === location.hash) reveal();
  });
  filter();
  reveal();
}
