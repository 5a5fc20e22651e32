// The report keeps its own state after the "#", so there a trace's links to its steps leave the URL alone.
document.addEventListener("click", (event) => {
  const link = event.target.closest?.(".trace a[href^='#']");
  const step = link && document.getElementById(link.hash.slice(1));
  if (!step) return;
  event.preventDefault();
  step.focus({ preventScroll: true });
  step.scrollIntoView();
});
