// A trace's links to its steps, and the updates of what is running. Traces may be added to the page later.
(() => {
  const POLL_MS = 700;

  // The report keeps its own state after the "#", so these links leave the URL alone.
  document.addEventListener("click", (event) => {
    const link = event.target.closest?.(".trace a[href^='#']");
    const step = link && document.getElementById(link.hash.slice(1));
    if (!step) return;
    event.preventDefault();
    step.focus({ preventScroll: true });
    step.scrollIntoView();
  });

  // A table's row is identified by its first link, so that its tick and focus stay with it when rows move.
  const linkOf = (element) => element.matches("tr") && element.querySelector("a")?.getAttribute("href");
  const keyOf = (element) => `${element.tagName} ${element.id} ${element.classList[0]} ${linkOf(element)}`;
  const hasText = (element) => [...element.childNodes].some((node) => node.data?.trim());

  // Make `old` look like `fresh`. Unchanged nodes are kept, with their open state, focus and selection.
  function update(old, fresh) {
    if (old.isEqualNode(fresh)) return;
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      if (name === "open") continue;
      if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
      else old.removeAttribute(name);
    }
    if (hasText(old) || hasText(fresh)) {
      if (old.innerHTML !== fresh.innerHTML) old.replaceChildren(...fresh.childNodes);
      return;
    }
    const spare = [...old.children];
    let previous = null;
    for (const child of [...fresh.children]) {
      const index = spare.findIndex((one) => keyOf(one) === keyOf(child));
      if (index >= 0) {
        spare.splice(0, index).forEach((passed) => passed.remove());
        previous = spare.shift();
        update(previous, child);
      } else {
        if (previous) previous.after(" ", child);
        else old.prepend(child, " ");
        previous = child;
      }
    }
    spare.forEach((left) => left.remove());
  }

  async function follow(part) {
    const html = await fetch(location.href).then((response) => response.text(), () => "");
    const fresh = new DOMParser().parseFromString(html, "text/html").getElementById(part.id);
    const counter = fresh?.querySelector("[data-since]:not([data-since=''])");
    if (counter) counter.textContent = `${Math.max(0, Math.round(Date.now() / 1000 - counter.dataset.since))} s`;
    if (fresh) update(part, fresh);
    if ("running" in part.dataset) setTimeout(follow, POLL_MS, part);
  }

  document.querySelectorAll("[data-running]").forEach(follow);
})();
