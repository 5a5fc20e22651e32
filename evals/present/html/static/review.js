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
  let sending = Promise.resolve();
  let isLeaving = false;

  function say(text, tone) {
    saved.textContent = text;
    saved.className = tone;
  }

  async function send(verdict) {
    const faulty = verdict === "fail" && step.value ? Number(step.value) : null;
    const problem = await fetch("/review", {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-Evals-Token": form.dataset.token },
      body: JSON.stringify({ ...JSON.parse(form.dataset.trial), label: verdict, note: note.value, step: faulty }),
      referrerPolicy: "same-origin", // under the page's no-referrer, a browser may send Origin: null
      keepalive: true,
    }).then(
      (response) => (response.ok ? "" : response.text()),
      () => "the viewer does not answer. Start it again.",
    );
    if (problem) say(`Not stored: ${problem}`, "bad");
    else say("Stored.", "dim");
    return !problem;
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
    if (!label) say("This will be stored with your label.", "dim");
    else if (field === step && label === "pass") say("The step is stored only if you label the trial as failed.", "dim");
    else if (!isLeaving) store(label);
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
  form.addEventListener("change", (event) => {
    event.stopPropagation(); // or the viewer would submit the form, as it does its filters
    edited(event.target);
  });
  markStep();
  history.replaceState(null, "", form.dataset.here + location.hash); // so that Back and a reload find this trial
})();
