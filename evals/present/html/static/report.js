// The report's grids of tasks and the panel that shows a trace. What they show is in the URL's hash.
(async () => {
  const ROWS_AT_ONCE = 100;
  const FILTERS = ["show", "of", "q", "rows"];
  const TRACE = ["run", "task", "repeat", "against"];
  const byId = (id) => document.getElementById(id);
  const dialog = byId("trace");
  const packed = JSON.parse(byId("packed").textContent);

  const paramsOf = (hash) => new URLSearchParams(hash.slice(1));
  const picked = (params, names) => [...params].filter(([name, value]) => value && names.includes(name));
  const hashOf = (...entries) => `#${new URLSearchParams(entries.flat())}`;
  const inUrl = (names) => picked(paramsOf(location.hash), names);
  const outsideTrace = () => [...paramsOf(location.hash)].filter(([name]) => !TRACE.includes(name));
  const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function unpack(text) {
    const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }

  const grids = await unpack(packed.grids);
  const sections = [...document.querySelectorAll(".tasks")];

  // The filters of the dataset that "part" names are plain, as in "show". Another's are as in "2.show".
  function filtersOf(part, params = paramsOf(location.hash)) {
    const prefix = part === (params.get("part") ?? "1") ? "" : `${part}.`;
    return FILTERS.map((name) => [name, params.get(prefix + name)]).filter(([, value]) => value);
  }

  function withFilters(part, filters) {
    const others = sections.map((one) => one.dataset.part).filter((other) => other !== part);
    const kept = others.flatMap((other) => filtersOf(other).map(([name, value]) => [`${other}.${name}`, value]));
    return hashOf(kept, [["part", part]], filters);
  }

  let textsRead;
  async function readTexts() {
    const texts = [];
    for (const bundle of packed.bundles) {
      texts.push((await unpack(bundle)).map((traces) => traces.map((trace) => trace.text)));
    }
    for (const task of grids.flat().filter((task) => task.traces)) {
      const [bundle, place] = task.traces;
      task.trials.forEach((trial, index) => (trial.text = texts[bundle][place][index]));
    }
  }

  function excerpt(text, pattern) {
    const { 0: match, index } = text.match(pattern);
    const before = text.slice(text.lastIndexOf("\n", index) + 1, index);
    const [after] = text.slice(index + match.length).split("\n", 1);
    return [
      before.length > 60 ? `…${before.slice(-60)}` : before,
      element("mark", {}, match),
      after.length > 120 ? `${after.slice(0, 120)}…` : after,
    ];
  }

  function drawRow(body, { task, trials }, pattern) {
    body.insertAdjacentHTML("beforeend", task.html); // The templates escaped every text in this.
    const row = body.lastElementChild;
    const links = row.querySelectorAll(".trial");
    task.trials.forEach((trial, index) => links[index].classList.toggle("aside", !trials.includes(trial)));
    if (pattern) {
      const href = links[task.trials.indexOf(trials[0])].getAttribute("href");
      row.cells[0].append(element("a", { className: "hit", href }, ...excerpt(trials[0].text, pattern)));
    }
  }

  async function drawGrid(section, { show = "", of = "", q = "", rows = 0 }) {
    const asked = JSON.stringify([show, of, q]);
    if (section.dataset.asked === asked) return;
    section.dataset.asked = asked;
    const form = section.querySelector("form").elements;
    const status = section.querySelector("[role=status]");
    form.show.querySelector(".linked")?.remove();
    // A link may ask for a mark of trials, such as a cause, which the menu of task marks lacks.
    const isOfTrials = ![...form.show.options].some((option) => option.value === show);
    if (isOfTrials) form.show.append(element("option", { className: "linked", value: show }, show));
    Object.entries({ show, of, q }).forEach(([name, value]) => (form[name].value = value));

    const phrase = q.trim().replace(/\s+/g, " ").normalize();
    const pattern = phrase && new RegExp(phrase.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
    if (pattern) {
      status.textContent = "Searching…";
      await (textsRead ??= readTexts());
      if (section.dataset.asked !== asked) return;
    }
    const tasks = grids[section.dataset.part - 1];
    const countsTrials = isOfTrials || pattern;
    const found = tasks.flatMap((task) => {
      let runs = Object.keys(task.marks).filter((run) => !of || run === of);
      if (show && !isOfTrials) runs = runs.filter((run) => task.marks[run].includes(show));
      if (!countsTrials) return runs.length ? [{ task, trials: task.trials }] : [];
      let trials = task.trials.filter((trial) => runs.includes(trial.run));
      if (isOfTrials) trials = trials.filter((trial) => trial.marks.includes(show));
      if (pattern) trials = trials.filter((trial) => pattern.test(trial.text ?? ""));
      return trials.length ? [{ task, trials }] : [];
    });
    const trials = found.reduce((sum, one) => sum + one.trials.length, 0);
    const ofTasks = `${found.length.toLocaleString("en")} of ${counted(tasks.length, "task")}`;
    status.textContent = countsTrials ? `${counted(trials, "trial")} in ${ofTasks}` : ofTasks;

    const [body, more] = [section.querySelector("tbody"), section.querySelector(".show-more")];
    const drawUpTo = (number) => {
      found.slice(body.rows.length, number).forEach((one) => drawRow(body, one, pattern));
      more.hidden = body.rows.length === found.length;
    };
    more.onclick = () => {
      drawUpTo(body.rows.length + ROWS_AT_ONCE);
      const filters = picked(Object.entries({ show, of, q, rows: body.rows.length }), FILTERS);
      history.replaceState(history.state, "", withFilters(section.dataset.part, filters));
    };
    body.replaceChildren();
    drawUpTo(Math.max(Number(rows) || 0, ROWS_AT_ONCE));
  }

  // What the task asks and expects, and why the trial did not pass.
  function briefOf(task, run, repeat) {
    const { reasons } = task.trials.find((trial) => trial.run === run && trial.repeat === Number(repeat)) ?? {};
    const entries = reasons?.length ? [...task.brief, ["Reason", reasons]] : task.brief;
    const entry = ([heading, texts]) => {
      const lines = texts.map((text) => element("p", { className: "text" }, text));
      return element("div", {}, element("dt", {}, heading), element("dd", {}, ...lines));
    };
    return element("div", { className: "trace" }, element("dl", { className: "brief" }, ...entries.map(entry)));
  }

  async function drawTrace() {
    const wanted = hashOf(inUrl(TRACE));
    const { run, task: id, repeat } = Object.fromEntries(inUrl(TRACE));
    const part = grids.findIndex((tasks) => tasks.some((task) => task.id === id && task.marks[run]));
    if (part < 0) return dialog.close();
    const task = grids[part].find((task) => task.id === id && task.marks[run]);
    const traces = task.traces ? (await unpack(packed.bundles[task.traces[0]]))[task.traces[1]] : [];
    if (wanted !== hashOf(inUrl(TRACE))) return;
    const shown = traces.find((trace) => hashOf([...paramsOf(trace.href)]) === wanted);
    const tabs = Object.keys(task.marks).map((run) => {
      const name = sections[part].querySelector(`[data-run="${run}"] .named`).cloneNode(true);
      const links = traces.filter((trace) => trace.run === run).map((trace) => {
        const { href, title, tone, tab } = trace;
        return element("a", { href, title, ariaLabel: title, className: `trial ${tone}`, ariaCurrent: trace === shown }, tab);
      });
      return element("span", { className: "trials" }, name, ...links);
    });
    const hadFocus = byId("trace-tabs").contains(document.activeElement);
    byId("trace-title").textContent = `Task ${id}`;
    byId("trace-tabs").replaceChildren(...tabs);
    const limit = shown ? "holds this trace as plain text, without repeated lines" : "leaves this trace out";
    const notice = `<p class="warn">This large report ${limit}. <code>evals view</code> shows it in full.</p>`;
    byId("trace-body").innerHTML = shown?.html ?? notice;
    if (!shown?.html && task.brief.length) byId("trace-body").prepend(briefOf(task, run, repeat));
    if (shown && !shown.html) byId("trace-body").append(element("pre", { className: "plain-trace" }, shown.text));
    dialog.classList.toggle("wide", wanted.includes("&against="));
    if (!dialog.open) dialog.showModal();
    if (hadFocus) dialog.querySelector("[aria-current=true]")?.focus();
    dialog.scrollTop = 0;
  }

  function draw() {
    const drawn = sections.map((one) => drawGrid(one, Object.fromEntries(filtersOf(one.dataset.part))));
    return Promise.all([...drawn, drawTrace()]);
  }

  function go(hash, { replace = false, state = null } = {}) {
    history[replace ? "replaceState" : "pushState"](state, "", hash);
    return draw();
  }

  function reveal(target) {
    target?.scrollIntoView();
    target?.focus({ preventScroll: true });
  }

  const askedSection = () => sections[paramsOf(location.hash).get("part") - 1];

  document.addEventListener("click", async (event) => {
    if (event.target === dialog && event.offsetX < 0) dialog.close();
    const hash = event.target.closest("a[href^='#']")?.getAttribute("href");
    if (!hash || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const trace = picked(paramsOf(hash), TRACE);
    if (trace.length) {
      // One step of history opens the panel, whichever of its tabs is shown, so Back closes it.
      const state = dialog.open ? history.state : "opened";
      go(hashOf(outsideTrace(), trace), { replace: dialog.open, state });
    } else if (hash.includes("=")) {
      const part = paramsOf(hash).get("part");
      await go(withFilters(part, filtersOf(part, paramsOf(hash))));
      reveal(askedSection());
    } else {
      reveal(byId(hash.slice(1)));
    }
  });

  dialog.addEventListener("close", () => {
    if (dialog.open || !inUrl(TRACE).length) return;
    if (history.state === "opened") history.back();
    else go(hashOf(outsideTrace()), { replace: true });
  });

  for (const form of document.querySelectorAll(".tasks form")) {
    form.addEventListener("submit", (event) => event.preventDefault());
    form.addEventListener("input", ({ target }) => {
      const state = target.name === "q" ? "typed" : null;
      const hash = withFilters(form.elements.part.value, picked(new FormData(form), FILTERS));
      go(hash, { state, replace: state && history.state === state });
    });
  }

  // A browser cannot keep the reader's place over a reload, as the rows are drawn after it has tried.
  const folds = [...document.querySelectorAll("main details")];
  const boxes = [document.scrollingElement, ...document.querySelectorAll(".tasks .scroll")];

  // Store the place if one is given, and return the stored one.
  function remembered(place) {
    try {
      if (place) sessionStorage.setItem(location.pathname, JSON.stringify(place));
      return JSON.parse(sessionStorage.getItem(location.pathname));
    } catch {
      return null; // a mail program's preview has no storage
    }
  }

  addEventListener("pagehide", () => {
    const offsets = boxes.map((box) => [box.scrollLeft, box.scrollTop]);
    remembered({ hash: location.hash, open: folds.map((fold) => fold.open), offsets });
  });

  addEventListener("popstate", draw);
  await draw();
  const place = remembered();
  const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
  if (isReload && place?.hash === location.hash) {
    folds.forEach((fold, index) => (fold.open = place.open[index]));
    // Tables take their final height a frame after they are first measured.
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    boxes.forEach((box, index) => box.scrollTo(...(place.offsets[index] ?? [0, 0])));
  } else if (!dialog.open) {
    reveal(askedSection());
  }
})();
