// The viewer's keys, and its live updates.
(() => {
  const POLL_MS = 700;
  const follow = (rel) => {
    const link = document.querySelector(`[rel=${rel}]`);
    if (link) location.assign(link.href);
  };

  function move(by) {
    const stops = [...document.querySelectorAll(".stop")];
    const index = stops.indexOf(document.activeElement) + by;
    stops[Math.max(0, Math.min(index, stops.length - 1))]?.focus();
  }

  const keys = {
    j: () => move(1),
    k: () => move(-1),
    n: () => follow("next"),
    p: () => follow("prev"),
    u: () => follow("up"),
    "/": () => document.querySelector("[type=search]")?.focus(),
  };

  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") document.activeElement.blur();
    const isTyping = event.target.matches("input:not([type=checkbox]), select");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  });

  document.addEventListener("change", (event) => {
    if (event.target.matches("select")) event.target.form.requestSubmit();
  });

  // The list has the newest run on top, but a comparison's baseline comes first.
  document.querySelector("form[action='/compare']")?.addEventListener("formdata", ({ formData }) => {
    const runs = formData.getAll("run").reverse();
    formData.delete("run");
    runs.forEach((run) => formData.append("run", run));
  });

  function count() {
    const counter = document.getElementById("counter");
    if (!counter?.dataset.since) return;
    counter.textContent = `${Math.max(0, Math.round(Date.now() / 1000 - counter.dataset.since))} s`;
  }

  const shown = new Map([...document.querySelectorAll("[data-live]")].map((e) => [e.id, e.outerHTML]));

  async function refresh() {
    const html = await fetch(location.href).then((response) => response.text(), () => "");
    const fresh = new DOMParser().parseFromString(html, "text/html");
    for (const old of document.querySelectorAll("[data-live]")) {
      const update = fresh.getElementById(old.id);
      if (!update || update.outerHTML === shown.get(old.id) || old.querySelector(":checked")) continue;
      shown.set(old.id, update.outerHTML);
      const [before, after] = [old, update].map((root) => root.querySelectorAll("details"));
      before.forEach((details, index) => after[index]?.toggleAttribute("open", details.open));
      old.replaceWith(update);
    }
    count();
    if (document.querySelector("[data-live]")) setTimeout(refresh, POLL_MS);
  }

  if (shown.size) refresh();
})();
