
// Filters the report's prompts in the page. The dashboard asks its server instead.
{
  const words = (text) => text.toLowerCase().split(/\s+/).filter(Boolean).join(" ");

  const filter = () => {
    if (!document.getElementById("filters")) return;
    const [text, state] = ["filter-q", "filter-state"].map((id) => words(document.getElementById(id).value));
    let day;
    for (const row of document.querySelectorAll(".entries > li")) {
      if (row.matches(".day")) {
        (day = row).hidden = true;
        continue;
      }
      const hasState = !state || row.dataset.states.split(" ").includes(state);
      row.hidden = !hasState || !words(row.querySelector(".request").textContent).includes(text);
      if (row.hidden) continue;
      day.hidden = false;
      if (text || state) place.unfold(row);
    }
    const [shown, all] = [".entry:not([hidden])", ".entry"].map((it) => document.querySelectorAll(it).length);
    document.getElementById("matches").textContent = text || state ? `Showing ${shown} of ${all} prompts.` : "";
  };

  document.addEventListener("input", filter);
  addEventListener("filters-restored", filter);
  addEventListener("clear-filters", () => {
    for (const field of document.querySelectorAll("#filters [id]")) field.value = "";
    filter();
  });
}
