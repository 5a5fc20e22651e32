// The theme and the charts, for the report and the viewer.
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

  function drawCharts() {
    for (const element of document.querySelectorAll(".chart")) {
      const { data, layout } = JSON.parse(element.dataset.figure);
      const axis = { gridcolor: colour("line"), zeroline: false, automargin: true, fixedrange: true };
      const themed = {
        ...layout,
        xaxis: { ...axis, ...layout.xaxis },
        yaxis: { ...axis, ticklabelstandoff: 6, ...layout.yaxis },
        font: { color: colour("dim"), family: getComputedStyle(document.body).fontFamily },
        paper_bgcolor: "rgba(0,0,0,0)",
        plot_bgcolor: "rgba(0,0,0,0)",
        margin: { l: 8, r: 16, t: 8, b: 8 },
        legend: { orientation: "h", yanchor: "bottom", y: 1.02, x: 0 },
      };
      Plotly.react(element, data, themed, { displayModeBar: false, responsive: true });
    }
  }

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
  if (remembered()) root.dataset.theme = remembered();
  drawCharts();
})();
