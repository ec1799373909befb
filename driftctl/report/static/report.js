// Optional enhancements. The page is readable, and its steps open, without JavaScript.
"use strict";
{
  const root = document.documentElement;
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : systemIsDark.matches);
  const showTheme = () => document.getElementById("theme")?.setAttribute("aria-pressed", isDark());

  // Some browsers refuse storage to a local file.
  const withStorage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };

  // Choosing the system's theme clears the override, so the page follows the system again.
  const toggleTheme = () => {
    const dark = !isDark();
    root.dataset.theme = dark === systemIsDark.matches ? "" : dark ? "dark" : "light";
    withStorage((storage) => storage.setItem("driftctl-theme", root.dataset.theme));
    showTheme();
  };

  const reveal = (hash) => {
    const step = hash.startsWith("#step-") && document.getElementById(hash.slice(1));
    if (!step) return;
    for (let fold = step; fold; fold = fold.parentElement.closest("details")) fold.open = true;
    step.scrollIntoView();
    step.querySelector("summary").focus({ preventScroll: true });
  };

  const copy = async (button) => {
    const command = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(command);
      button.textContent = "Selected";
    }
    button.addEventListener("blur", () => (button.textContent = "Copy"), { once: true });
  };

  const move = (event) => {
    if (!event.target.matches?.("#tree summary") || event.altKey || event.ctrlKey || event.metaKey) return;
    const rows = [...document.querySelectorAll("#tree summary:not(.fold:not([open]) > ol *)")];
    const here = rows.indexOf(event.target);
    const next = rows[{ ArrowDown: here + 1, ArrowUp: here - 1, Home: 0, End: rows.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
  };

  // This runs before the first paint, so that the other theme does not flash.
  root.dataset.theme = withStorage((storage) => storage.getItem("driftctl-theme")) ?? "";

  // Listeners sit on the document, so that any part of the page can be replaced.
  document.addEventListener("keydown", move);
  document.addEventListener("click", ({ target }) => {
    if (target.matches("#theme")) toggleTheme();
    if (target.matches(".copy")) copy(target);
    // A link to the current hash fires no hashchange event.
    const link = target.closest("a")?.getAttribute("href");
    if (link === location.hash) setTimeout(reveal, 0, link);
  });
  document.addEventListener("DOMContentLoaded", () => {
    for (const control of document.querySelectorAll("#theme, #keys, .copy")) control.hidden = false;
    showTheme();
    reveal(location.hash);
  });
  addEventListener("hashchange", () => reveal(location.hash));
  systemIsDark.addEventListener("change", showTheme);
}
