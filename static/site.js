// Every page reads without this file. It adds tooltips, zoom, copying and live progress.
"use strict";

(() => {
  const vegaAddress = document.currentScript.dataset.vega;
  const narrow = matchMedia("(max-width: 640px)");
  // These keep Vega within the Content-Security-Policy: no eval, and no style elements.
  const options = {
    ast: true,
    actions: false,
    defaultStyle: false,
    renderer: "svg",
    tooltip: { disableDefaultStyle: true },
  };
  let vega;

  function loadVega() {
    vega ??= new Promise((onload, onerror) => {
      const script = document.createElement("script");
      document.head.append(Object.assign(script, { src: vegaAddress, onload, onerror }));
    });
    return vega;
  }

  async function enliven(chart) {
    const size = narrow.matches ? "narrow" : "wide";
    const still = chart.querySelector(`.chart-${size}:not(.live)`);
    if (!still) return;
    still.classList.add("live");
    await loadVega();
    const specs = JSON.parse(chart.querySelector("script").textContent);
    const spec = { ...specs[size], datasets: specs.datasets };
    // Vega reads the pointer in its own pixels, so it must draw at the size that is shown.
    if (spec.autosize) spec.width = still.clientWidth;
    const drawn = document.createElement("div");
    await vegaEmbed(drawn, spec, options);
    still.replaceChildren(drawn);
    chart.classList.add("ready");
  }

  for (const data of document.querySelectorAll(".chart > script")) {
    const chart = data.parentElement;
    // Vega is large, so it is fetched only for a reader who reaches for a chart.
    chart.addEventListener("pointerenter", () => enliven(chart));
  }

  for (const source of document.querySelectorAll("[data-copy]")) {
    if (!navigator.clipboard) break;
    const button = Object.assign(document.createElement("button"), {
      type: "button",
      className: "quiet copy",
      textContent: "Copy",
    });
    button.addEventListener("click", async () => {
      await navigator.clipboard.writeText(source.textContent.trim());
      button.textContent = "Copied";
    });
    source.after(button);
  }

  // An element with data-refresh="seconds" and an id follows the server. Once the server no
  // longer sends it, the whole page is out of date.
  async function follow(element) {
    await new Promise((wake) => setTimeout(wake, 1000 * element.dataset.refresh));
    const response = document.hidden ? null : await fetch(location.href).catch(() => null);
    if (!response) return follow(element);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById(element.id);
    if (!fresh?.dataset.refresh) return location.reload();
    if (fresh.innerHTML !== element.innerHTML && !element.contains(document.activeElement)) {
      element.replaceChildren(...fresh.childNodes);
    }
    follow(element);
  }

  document.querySelectorAll("[data-refresh]").forEach(follow);
})();
