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
  form.shown.value = `${tasks.filter((task) => !task.hidden).length} of ${tasks.length}`;
}

function reveal(hash) {
  const task = tasks.find((task) => `#${task.id}` === hash);
  if (!task) return;
  if (task.hidden) {
    form.reset();
    filter();
  }
  task.open = true;
  task.scrollIntoView();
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
  addEventListener("click", (event) => reveal(event.target.closest("a")?.hash));
  addEventListener("hashchange", () => reveal(location.hash));
  filter();
  reveal(location.hash);
}
