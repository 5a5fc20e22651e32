// Keeps a page of the viewer current, and says when it cannot.
(() => {
  const [POLL_MS, TIMEOUT_MS] = [800, 10_000];
  const main = document.querySelector("main");

  // Each element as the server last sent it. Only what the server changes is touched,
  // so open folds, typed text, marks and charts stay as they are.
  const served = new WeakMap();

  function remember(element, original) {
    served.set(element, original);
    [...element.children].forEach((child, index) => remember(child, original.children[index]));
    return element;
  }

  // A table's row is identified by its first link, so that its tick and focus stay with it when rows move.
  const linkOf = (element) => element.matches("tr") && element.querySelector("a")?.getAttribute("href");
  const keyOf = (element) => `${element.tagName} ${element.id} ${element.classList[0]} ${linkOf(element)}`;
  const hasText = (element) => [...element.childNodes].some((node) => node.data?.trim());
  const copyOf = (fresh) => remember(document.importNode(fresh, true), fresh);

  function update(element, fresh) {
    const old = served.get(element);
    if (old.isEqualNode(fresh)) return;
    served.set(element, fresh);
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      if (name === "open" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
      if (fresh.hasAttribute(name)) element.setAttribute(name, fresh.getAttribute(name));
      else element.removeAttribute(name);
    }
    if (old.innerHTML === fresh.innerHTML) return;
    if (hasText(old) || hasText(fresh)) element.replaceChildren(...copyOf(fresh).childNodes);
    else updateChildren(element, fresh);
  }

  function updateChildren(element, fresh) {
    const spare = [...element.children].filter((child) => served.has(child));
    let previous = null;
    for (const child of fresh.children) {
      const key = keyOf(child);
      const index = spare.findIndex((one) => keyOf(served.get(one)) === key);
      if (index >= 0) {
        spare.splice(0, index).forEach((passed) => passed.remove());
        previous = spare.shift();
        update(previous, child);
      } else {
        const added = copyOf(child);
        if (previous) previous.after(" ", added);
        else element.prepend(added, " ");
        previous = added;
      }
    }
    spare.forEach((left) => left.remove());
  }

  const scriptsOf = (page) => [...page.scripts].map((script) => script.getAttribute("src")).join();

  function show(html) {
    const page = new DOMParser().parseFromString(html, "text/html");
    if (scriptsOf(page) !== scriptsOf(document)) return location.reload();
    document.title = page.title;
    const fresh = page.querySelector("main");
    const isChanged = served.get(main).innerHTML !== fresh.innerHTML;
    update(main, fresh);
    if (isChanged) dispatchEvent(new Event("updated"));
    const counter = main.querySelector("[data-since]:not([data-since=''])");
    if (counter) counter.textContent = `${Math.max(0, Math.round(Date.now() / 1000 - counter.dataset.since))} s`;
  }

  async function refresh() {
    // A trial under review stays as it is, so its page asks only whether the viewer is there.
    const stamp = document.getElementById("label") ? "*" : `"${main.dataset.stamp}"`;
    const options = { headers: { "If-None-Match": stamp }, signal: AbortSignal.timeout(TIMEOUT_MS) };
    const response = await fetch(location.href, options);
    if (response.status >= 500) throw new Error(response.statusText);
    const html = await response.text();
    if (response.status !== 304 && stamp !== "*") show(html);
  }

  async function poll() {
    const start = performance.now();
    if (!document.hidden) {
      const isAnswered = await refresh().then(() => true, () => false);
      document.getElementById("lost").hidden = isAnswered;
    }
    // A slow page is asked for less often, so that it does not slow the run down.
    const took = Math.min(performance.now() - start, TIMEOUT_MS / 2);
    setTimeout(poll, Math.max(POLL_MS, 3 * took));
  }

  remember(main, main.cloneNode(true));
  addEventListener("load", () => setTimeout(poll, POLL_MS));
})();
