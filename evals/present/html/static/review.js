// The review's keys, and the request that stores a label.
(() => {
  const form = document.getElementById("label");
  const press = (id) => () => document.getElementById(id)?.click();
  const keys = { p: press("pass"), f: press("fail"), n: press("skip"), b: press("back"), z: press("change") };

  // Captured, since the viewer's own keys give some of these letters another meaning.
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") return;
    const isTyping = event.target.matches("textarea, input:not([type=checkbox])");
    const key = event.key.toLowerCase();
    if (isTyping) return event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.altKey || !keys[key]) return;
    event.stopPropagation();
    event.preventDefault();
    if (!event.repeat) keys[key](); // a held key would label trials that nobody read
  }, true);
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  if (!form) return;

  const { note, step } = form.elements;
  const saved = document.getElementById("saved");
  const label = form.dataset.label;
  const draftKey = `evals-draft ${form.dataset.trial}`;
  const values = () => ({ note: note.value, step: Number(step.value) || null });
  // What this page takes to be stored. The server keeps whatever has been changed elsewhere since.
  let loaded = values();
  let sending = Promise.resolve();
  let isLeaving = false;

  function say(text, tone) {
    saved.textContent = text;
    saved.className = tone;
  }

  // A note and a step that are not stored yet wait in the browser, for every tab of this trial.
  const isSame = (a, b) => a.note === b.note && a.step === b.step;
  const KEPT = "Kept in this browser, and stored when you give a label.";

  // Return whether the browser allowed it.
  function withStorage(use) {
    try {
      use(localStorage);
      return true;
    } catch {
      return false;
    }
  }

  function keepDraft() {
    const draft = JSON.stringify({ ...values(), over: loaded.note });
    const isKept = withStorage((storage) => storage.setItem(draftKey, draft));
    if (!isKept) say("This browser keeps no draft. Give a label before you leave.", "warn");
    else say(label ? "" : KEPT, "dim");
  }

  function restoreDraft(storage) {
    const draft = JSON.parse(storage.getItem(draftKey));
    if (!draft) return;
    const isStoredSince = draft.over !== loaded.note && !draft.note.includes(loaded.note);
    note.value = isStoredSince ? `${loaded.note}\n\n${draft.note}`.trim() : draft.note;
    step.value = draft.step ?? loaded.step ?? "";
    markStep();
    if (!isSame(values(), loaded)) say(KEPT, "dim");
  }

  const post = (body) =>
    fetch("/review", {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-Evals-Token": form.dataset.token },
      body: JSON.stringify(body),
      referrerPolicy: "same-origin", // under the page's no-referrer, a browser may send Origin: null
      keepalive: true,
    });

  // Return what went wrong, if anything. A viewer that was started again has a new token.
  async function problemOf(body) {
    let response = await post(body);
    if (response.status === 403) {
      const html = await (await fetch(form.dataset.here)).text();
      const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("label");
      form.dataset.token = fresh?.dataset.token ?? "";
      response = await post(body);
    }
    return response.ok ? "" : response.text();
  }

  // With no verdict, the stored one stays.
  async function send(verdict) {
    const sent = values();
    if (verdict === "pass") sent.step = null;
    const body = { ...JSON.parse(form.dataset.trial), ...sent, label: verdict, loaded };
    const problem = await problemOf(body).catch(() => "the viewer does not answer. Start it again.");
    if (problem) {
      say(`Not stored: ${problem}`, "bad");
      return false;
    }
    loaded = sent;
    if (verdict === "pass") step.value = "";
    if (isSame(values(), loaded)) withStorage((storage) => storage.removeItem(draftKey));
    say("Stored.", "dim");
    return true;
  }

  // One after another, so that a note's request cannot undo the label that follows it.
  const store = (verdict) => (sending = sending.then(() => send(verdict)));

  async function give(verdict) {
    if (isLeaving) return;
    isLeaving = true;
    isLeaving = await store(verdict);
    if (isLeaving) location.assign(form.dataset.onward);
  }

  function markStep() {
    for (const element of document.querySelectorAll("[data-step]")) {
      element.classList.toggle("faulty", element.dataset.step === step.value);
    }
  }

  function edited(field) {
    markStep();
    keepDraft();
    if (field === step && label === "pass") say("The step is stored only if you label the trial as failed.", "dim");
    else if (label && !isLeaving) store(null);
  }

  keys.c = () => note.focus();
  keys.s = () => {
    const number = document.activeElement.closest("[data-step]")?.dataset.step;
    if (!Number(number)) return step.focus();
    step.value = step.value === number ? "" : number;
    edited(step);
  };
  for (const verdict of ["pass", "fail"]) {
    document.getElementById(verdict).addEventListener("click", () => give(verdict));
  }
  form.addEventListener("change", (event) => edited(event.target));
  note.addEventListener("input", keepDraft);
  addEventListener("storage", (event) => event.key === draftKey && withStorage(restoreDraft));
  markStep();
  history.replaceState(null, "", form.dataset.here + location.hash); // so that Back and a reload find this trial
  withStorage(restoreDraft);
})();
