// Keyboard shortcuts for the review form, which also works without them.
(() => {
  const form = document.getElementById("review");
  if (!form) return;
  const enabled = document.getElementById("shortcuts");
  const showKeys = () => {
    for (const key of form.querySelectorAll("kbd")) key.hidden = !enabled.checked;
  };
  enabled.checked = localStorage.getItem("review-shortcuts") !== "off";
  enabled.closest("label").hidden = false;
  enabled.addEventListener("change", () => {
    localStorage.setItem("review-shortcuts", enabled.checked ? "on" : "off");
    showKeys();
  });
  showKeys();

  document.addEventListener("keydown", (event) => {
    if (!enabled.checked || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.isComposing) return;
    if (event.target === form.elements.reason) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    if (event.key === "Enter" && !event.target.closest("a, button")) {
      event.preventDefault();
      if (!event.repeat) form.requestSubmit();
      return;
    }
    const key = event.key.toLowerCase();
    const control = [...form.elements].find((element) => element.dataset.key === key);
    if (!control) return;
    event.preventDefault();
    // A key held down must not run through the queue.
    if (event.repeat) return;
    if (control.type === "radio") {
      // With the focus on a code, the arrow keys would change it instead of scrolling.
      document.activeElement.blur();
      document.getElementById("chosen").textContent = control.value;
    } else {
      control.focus();
    }
    control.click();
  });

  // After Back, a browser may bring back a page whose reply is done, or the last reply's code.
  addEventListener("pageshow", (event) => {
    if (event.persisted) location.reload();
  });

  // A second press while the first is on its way would only be refused as out of date.
  let sent = false;
  form.addEventListener("submit", (event) => {
    if (sent) event.preventDefault();
    sent = true;
    setTimeout(() => (sent = false), 3000);
  });
})();
