// The viewer's keys and forms.
(() => {
  const FIELDS = "input:not([type=checkbox]), select, textarea";

  const follow = (rel) => {
    const link = document.querySelector(`[rel=${rel}]`);
    if (link) location.assign(link.href);
  };

  // The step or row that the reader was last in, even if a fold or the note has the focus now.
  let place = null;
  document.addEventListener("focusin", ({ target }) => {
    place = target.closest(".stop") ?? target.closest("tr")?.querySelector(".stop") ?? place;
  });

  function isInView(element) {
    const { top, bottom } = element.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  }

  // Move on from that place or, if the reader has scrolled away from it, from the top of the window.
  function move(by) {
    const stops = [...document.querySelectorAll(".stop")].filter((stop) => stop.offsetParent);
    let index = stops.indexOf(place) + by;
    if (!place || !isInView(place)) {
      const above = stops.filter((stop) => stop.getBoundingClientRect().top < 0).length;
      index = by > 0 ? above : above - 1;
    }
    stops[Math.max(0, Math.min(index, stops.length - 1))]?.focus();
  }

  function leave(field) {
    field.blur();
    if (field.matches(FIELDS) && place && isInView(place)) place.focus({ preventScroll: true });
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
    if (event.key === "Escape") leave(document.activeElement);
    const isTyping = event.target.matches(FIELDS);
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  });

  // A closed list changes with each arrow or letter, so a choice by keys waits for Enter.
  let isKeyDown = false;
  document.addEventListener("keydown", (event) => {
    if (!event.target.matches(".filters select")) return;
    isKeyDown = !(event.altKey || event.key === " " || event.key === "Enter");
    if (event.key !== "Enter" || !event.target.form.querySelector(".pending")) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  });
  for (const type of ["keyup", "pointerdown"]) document.addEventListener(type, () => (isKeyDown = false));
  document.addEventListener("change", ({ target }) => {
    if (!target.matches(".filters select")) return;
    if (!isKeyDown) return target.form.requestSubmit();
    const hint = `<span class="pending dim" role="status">Press Enter to filter.</span>`;
    if (!target.form.querySelector(".pending")) target.form.insertAdjacentHTML("beforeend", hint);
  });

  // The charts are drawn again whenever the window's size changes.
  addEventListener("updated", () => dispatchEvent(new Event("resize")));

  // The list has the newest run on top, but a comparison's baseline comes first.
  document.querySelector("form[action='/compare']")?.addEventListener("formdata", ({ formData }) => {
    const runs = formData.getAll("run").reverse();
    formData.delete("run");
    runs.forEach((run) => formData.append("run", run));
  });
})();
