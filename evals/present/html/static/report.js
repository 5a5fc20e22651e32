// The report's grid of tasks, and the panel that shows a trace.
(() => {
  const ROWS_AT_ONCE = 100;
  const byId = (id) => document.getElementById(id);
  const tasks = JSON.parse(byId("grid").textContent);
  const runs = [...document.querySelectorAll("th.run")].map((header) => header.textContent);
  const rates = (task) => task.cells.filter((cell) => cell?.[1]).map(([passed, of]) => passed / of);
  const filters = {
    all: () => true,
    disagree: (task) => new Set(rates(task)).size > 1,
    fail: (task) => rates(task).some((rate) => rate < 1),
  };
  let matching = [];

  function element(tag, className, text, onclick) {
    return Object.assign(document.createElement(tag), { className, textContent: text, onclick });
  }

  function cellButton(task, run) {
    const [passed, scored] = task.cells[run];
    const tone = !scored ? "dim" : passed === scored ? "passed" : passed ? "mixed" : "failed";
    const text = !scored ? "no score" : scored > 1 ? `${passed}/${scored}` : passed ? "pass" : "fail";
    const button = element("button", `cell ${tone}`, text, () => openTrace(task, run));
    button.disabled = !task.traces;
    return button;
  }

  function showMore() {
    const rows = byId("rows");
    for (const task of matching.slice(rows.children.length, rows.children.length + ROWS_AT_ONCE)) {
      const row = rows.insertRow();
      row.append(element("td", "", task.id), element("td", "excerpt", task.question));
      task.cells.forEach((cell, run) => row.insertCell().append(cell ? cellButton(task, run) : ""));
    }
    byId("more").hidden = rows.children.length === matching.length;
  }

  function filter() {
    const words = byId("search").value.toLowerCase();
    const mentions = (task) => [task.id, task.question, ...task.tags].join(" ").toLowerCase().includes(words);
    matching = tasks.filter(filters[byId("show").value]).filter(mentions);
    byId("shown").textContent = `${matching.length} of ${tasks.length} tasks`;
    byId("rows").replaceChildren();
    showMore();
  }

  async function unpack(packed) {
    const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }

  async function openTrace(task, run) {
    const byRun = await unpack(task.traces);
    const tabs = byRun.flatMap((trials, index) =>
      trials.map((trial) => {
        const label = trials.length > 1 ? `${runs[index]} · ${trial.repeat}` : runs[index];
        return (trial.tab = element("button", trial.status, label, () => show(trial)));
      }),
    );
    function show(trial) {
      tabs.forEach((tab) => tab.setAttribute("aria-current", tab === trial?.tab));
      // The templates escaped every text in this.
      byId("trace-body").innerHTML = trial ? trial.html : "<p>This task was not run.</p>";
    }
    byId("trace-title").textContent = `Task ${task.id}`;
    byId("trace-tabs").replaceChildren(...tabs);
    show(byRun[run].find((trial) => trial.status === "failed") ?? byRun[run][0]);
    byId("trace").showModal();
  }

  byId("filters").addEventListener("input", filter);
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  byId("more").addEventListener("click", showMore);
  byId("trace").addEventListener("click", (event) => {
    if (event.target === byId("trace") && event.offsetX < 0) byId("trace").close();
  });
  filter();
})();
