// Marks in a trace the text and the tool that the address searches for.
(() => {
  const asked = new URLSearchParams(location.search);
  const [phrase, tool] = ["q", "tool"].map((name) => (asked.get(name) ?? "").trim().normalize());
  if (!(phrase || tool) || !document.querySelector(".trace")) return;

  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const SPACE = String.raw`(?:\s|\\[nrt])`;
  const SAME_LETTERS = { ss: "(?:ss|ß)", ß: "(?:ss|ß)", i: "[iİ]", İ: "[iİ]" };

  // As in the search itself, a character may be escaped, and JSON or a call may be indented.
  function patternOf(piece) {
    if (!piece.trim()) return `${SPACE}+`;
    const sign = piece.trim();
    if ("{[(,:".includes(sign)) return `${literal(sign)}${SPACE}*`;
    if ("}])".includes(sign)) return `${SPACE}*${literal(sign)}`;
    const same = SAME_LETTERS[piece] ?? SAME_LETTERS[piece.toLowerCase()];
    if (same) return same;
    const escaped = piece.split("").map((unit) => `\\u${unit.charCodeAt().toString(16).padStart(4, "0")}`);
    const forms = [piece, piece.normalize("NFD"), escaped.join(""), JSON.stringify(piece).slice(1, -1)];
    return `(?:${[...new Set(forms)].map(literal).join("|")})`;
  }

  // Wrap each match in `block`, which may run over several of its text nodes. Return whether there was any.
  function mark(block, pattern) {
    if (block.querySelector("mark")) return true;
    const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
    const nodes = [];
    let text = "";
    while (walker.nextNode()) {
      nodes.push([walker.currentNode, text.length]);
      text += walker.currentNode.data;
    }
    const matches = [...text.matchAll(pattern)].slice(0, 200);
    for (const match of matches.reverse()) {
      for (const [node, offset] of nodes) {
        const start = Math.max(match.index - offset, 0);
        const end = Math.min(match.index + match[0].length - offset, node.length);
        if (!node.data.slice(start, Math.max(start, end)).trim()) continue;
        const range = new Range();
        range.setStart(node, start);
        range.setEnd(node, end);
        range.surroundContents(document.createElement("mark"));
      }
    }
    for (let fold = block; matches.length && (fold = fold.parentElement.closest("details")); ) fold.open = true;
    return matches.length > 0;
  }

  function markAll() {
    const patterns = [];
    if (phrase) patterns.push(phrase.match(/[{[(,:]\s*|\s*[}\])]|\s+|ss|./gisu).map(patternOf).join(""));
    const calls = [...document.querySelectorAll(".step .request .text")];
    if (tool) {
      const isWholeName = calls.some((call) => call.textContent.startsWith(`${tool}(`));
      const name = isWholeName ? `${literal(tool)}(?=\\()` : `[^(\\s]*${literal(tool)}[^(\\s]*`;
      calls.forEach((call) => mark(call, new RegExp([`^${name}`, ...patterns].join("|"), "giu")));
    }
    if (!phrase) return;
    const pattern = new RegExp(patterns[0], "giu");
    for (const body of document.querySelectorAll(".step .turn:not(.system) .body")) {
      const rendered = body.querySelector(".markdown");
      if (!(rendered && mark(rendered, pattern))) mark(body.querySelector(".text"), pattern);
    }
  }

  markAll();
  addEventListener("updated", markAll);
  const isFirstVisit = performance.getEntriesByType("navigation").some(({ type }) => type === "navigate");
  const first = document.querySelector("#trial mark");
  if (first && isFirstVisit && !location.hash) {
    first.closest(".stop")?.focus({ preventScroll: true });
    first.scrollIntoView({ block: "center" });
  }
})();
