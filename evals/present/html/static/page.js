// The theme, the charts and wide tables, for the report and the viewer.
(() => {
  const root = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");

  function colour(name) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = `var(--${name})`;
    const value = getComputedStyle(probe).color;
    probe.remove();
    return value;
  }

  const isChosen = (trace) => trace.name === "chosen";

  function drawCharts() {
    for (const element of document.querySelectorAll(".chart")) {
      const { data, layout } = JSON.parse(element.dataset.figure);
      const axis = { gridcolor: colour("line"), zeroline: false, automargin: true, fixedrange: true };
      const themed = {
        ...layout,
        xaxis: { ...axis, ...layout.xaxis },
        yaxis: { ...axis, ticklabelstandoff: 6, ...layout.yaxis, title: { ...layout.yaxis?.title, standoff: 14 } },
        font: { color: colour("dim"), family: getComputedStyle(document.body).fontFamily },
        paper_bgcolor: "rgba(0,0,0,0)",
        plot_bgcolor: "rgba(0,0,0,0)",
        margin: { l: 8, r: 16, t: data.some(isChosen) ? 32 : 8, b: 8 },
        width: element.clientWidth,
      };
      Plotly.react(element, data, themed, { displayModeBar: false }).then(labelPoints);
    }
  }

  // Each point gets the first of its labels that has room on one of its sides.
  // The recommended run's stands above the plot, where there is always room.
  function labelPoints(chart) {
    const area = chart.querySelector(".nsewdrag").getBoundingClientRect();
    const points = chart.data.filter((trace) => trace.mode === "markers+text");
    const markers = [...chart.querySelectorAll(".point")].map((marker) => marker.getBoundingClientRect());
    const taken = [...markers];
    const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const isFree = (box) =>
      box.left >= area.left && box.right <= area.right && box.top >= area.top - 8 && box.bottom <= area.bottom &&
      !taken.some((other) => overlap(box, other));
    const ruler = document.createElement("canvas").getContext("2d");
    ruler.font = `11px ${chart.layout.font.family}`;
    const font = { size: 11, color: colour("ink") };
    const style = { showarrow: false, xanchor: "center", yanchor: "middle", font, bgcolor: colour("card"), borderpad: 0 };
    const annotations = points.flatMap((point, index) => {
      const { meta: labels = [], text: [letter], y: [y] } = point;
      const x = chart.layout.xaxis.type === "log" ? Math.log10(point.x[0]) : point.x[0];
      const marker = markers[index];
      if (isChosen(point)) {
        const [whole, middle] = [chart.getBoundingClientRect(), marker.x + marker.width / 2];
        const half = ruler.measureText(labels[0]).width * 0.56;
        const ax = Math.max(Math.min(middle, whole.right - half), whole.left + half) - middle;
        const line = { showarrow: true, arrowhead: 0, arrowwidth: 1, arrowcolor: font.color, standoff: 12 };
        return [{ ...style, ...line, x, y, text: `<b>${labels[0]}</b>`, ax, ay: whole.top - marker.y + 2 }];
      }
      const isCovered = markers.slice(index + 1).some((other) => overlap(marker, other));
      for (const text of isCovered ? [...labels, letter] : labels) {
        const [width, height] = [ruler.measureText(text).width + 4, 15];
        const [across, along] = [(marker.width + width) / 2 + 2, (marker.height + height) / 2 + 1];
        const aboveAndBelow = [0, across - 14, 14 - across].flatMap((dx) => [[dx, -along], [dx, along]]);
        for (const [dx, dy] of [[across, 0], [-across, 0], ...aboveAndBelow]) {
          const left = marker.x + (marker.width - width) / 2 + dx;
          const top = marker.y + (marker.height - height) / 2 + dy;
          const box = new DOMRect(left, top, width, height);
          if (!isFree(box)) continue;
          taken.push(box);
          return [{ ...style, x, y, text, xshift: dx, yshift: -dy }];
        }
      }
      return [];
    });
    if (points.length) Plotly.relayout(chart, { annotations });
  }

  // A header can stick to the page only outside a box that scrolls, so only a wide table scrolls.
  const fitting = new WeakSet();
  function markBox(box) {
    box.classList.toggle("fits", fitting.has(box));
    box.classList.toggle("overflows", box.scrollWidth > box.clientWidth + 1);
    if (fitting.has(box)) box.removeAttribute("tabindex");
    else if (!box.hasAttribute("tabindex")) box.tabIndex = 0;
  }
  const sizes = new ResizeObserver((entries) => {
    for (const box of entries.map(({ target }) => target.closest(".scroll"))) {
      if (box.firstElementChild.offsetWidth <= box.clientWidth) fitting.add(box);
      else fitting.delete(box);
      requestAnimationFrame(() => markBox(box));
    }
  });

  // Store the theme if one is given, and return the stored one.
  function remembered(theme) {
    try {
      if (theme) localStorage.setItem("evals-theme", theme);
      return localStorage.getItem("evals-theme");
    } catch {
      return theme; // a mail program's preview has no storage
    }
  }

  document.getElementById("theme").addEventListener("click", () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches;
    root.dataset.theme = remembered(isDark ? "light" : "dark");
    drawCharts();
  });
  prefersDark.addEventListener("change", drawCharts);
  addEventListener("resize", drawCharts);
  if (remembered()) root.dataset.theme = remembered();
  document.querySelectorAll(".scroll:has(> table), .scroll > table").forEach((one) => sizes.observe(one));
  drawCharts();
})();
