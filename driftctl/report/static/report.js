
// The theme, the Copy buttons and the keys. The report is readable, and its rows open, without JavaScript.
{
  const root = document.documentElement;
  const ROWS = ":is(.entry, .step) > details > summary, .fold > summary";
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : systemIsDark.matches);
  const showTheme = () => document.getElementById("theme")?.setAttribute("aria-pressed", isDark());

  // Choosing the system's theme clears the override, so the page follows the system again.
  const toggleTheme = () => {
    const dark = !isDark();
    root.dataset.theme = dark === systemIsDark.matches ? "" : dark ? "dark" : "light";
    place.stored(() => localStorage.setItem("driftctl-theme", root.dataset.theme));
    showTheme();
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
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { target, key } = event;
    const search = document.getElementById("filter-q");
    const list = target === search || target.matches?.(ROWS) ? target.closest("section") : null;
    const rows = [...(list?.querySelectorAll(ROWS) ?? [])].filter(place.isShown);
    const here = rows.indexOf(target);
    const places = target === search ? { ArrowDown: 0 } : { ArrowDown: here + 1, ArrowUp: here - 1, Home: 0, End: rows.length - 1 };
    const next = key === "/" && target !== search ? search : rows[places[key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
  };

  // This runs before the first paint, so that the other theme does not flash.
  root.dataset.theme = place.stored(() => localStorage.getItem("driftctl-theme")) ?? "";
  root.dataset.scripted = "";

  // Listeners sit on the document, so that any part of the page can be replaced.
  document.addEventListener("keydown", move);
  document.addEventListener("click", ({ target }) => {
    if (target.matches("#theme")) toggleTheme();
    if (target.matches(".copy")) copy(target);
  });
  document.addEventListener("DOMContentLoaded", showTheme);
  systemIsDark.addEventListener("change", showTheme);
}
