// Keeps the reader's place across a reload and Back, and opens what an address names.
"use strict";
const place = (() => {
  // Some browsers refuse storage to a local file.
  const stored = (use) => {
    try {
      return use();
    } catch {
      return null;
    }
  };
  const element = (id) => document.getElementById(id);
  const isShown = (it) => it.isConnected && it.checkVisibility();

  // Returns the elements nearest the top of the window, with their offsets.
  const anchors = () => {
    const candidates = scrollY ? document.querySelectorAll("main :is(li, section, div, details)[id]:not(.part)") : [];
    const offsets = [...candidates].filter(isShown).map((it) => [it, it.getBoundingClientRect().top]);
    const pointedAt = offsets.filter(([it, top]) => top > 0 && top < innerHeight && it.matches("li:is(:hover, :focus-within)"));
    return [...pointedAt, ...offsets.sort((a, b) => Math.abs(a[1]) - Math.abs(b[1])).slice(0, 10)];
  };

  const unfold = (inner) => {
    for (let fold = inner; (fold = fold.parentElement.closest("details")); ) fold.open = true;
  };

  // What is still to be restored or revealed. The dashboard's parts arrive one by one, so this is tried after each.
  let pending = {};

  const reveal = (target) => {
    // A filter may be hiding it.
    if (target.closest("[hidden]")) dispatchEvent(new Event("clear-filters"));
    unfold(target);
    if (target.matches("details")) target.open = true;
    target.scrollIntoView();
    target.querySelector(":scope > summary")?.focus({ preventScroll: true });
    history.replaceState({ revealed: true }, "");
  };

  const settle = () => {
    for (const [id, isOpen] of Object.entries(pending.details ?? {})) {
      if (!element(id)) continue;
      element(id).open = isOpen;
      delete pending.details[id];
    }
    if (element(pending.focus)) {
      const owner = element(pending.focus);
      (owner.querySelector(":scope > summary") ?? owner).focus({ preventScroll: true });
      delete pending.focus;
    }
    const [id, top] = pending.anchors?.find(([id]) => element(id) && isShown(element(id))) ?? [];
    const distance = () => element(id).getBoundingClientRect().top - top;
    if (id) scrollBy(0, distance());
    if (id && id === pending.anchors[0][0] && Math.abs(distance()) < 2) delete pending.anchors;
    if (element(pending.hash)) {
      reveal(element(pending.hash));
      delete pending.hash;
    }
  };

  const save = () => {
    const state = {
      details: Object.fromEntries([...document.querySelectorAll("details[id]")].map((it) => [it.id, it.open])),
      anchors: anchors().map(([it, top]) => [it.id, top]),
      focus: document.activeElement.closest("details[id], #filters [id]")?.id,
      fields: [...document.querySelectorAll("#filters [id]")].map((it) => [it.id, it.value]),
    };
    stored(() => sessionStorage.setItem(location.href, JSON.stringify(state)));
  };

  const start = () => {
    const isReturn = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
    pending = (isReturn && stored(() => JSON.parse(sessionStorage.getItem(location.href)))) || { hash: location.hash.slice(1) };
    for (const [id, value] of pending.fields ?? []) if (element(id)) element(id).value = value;
    dispatchEvent(new Event("filters-restored"));
    settle();
  };

  // After Back, the browser returns to where the reader was, which may be far from what the address names.
  addEventListener("hashchange", () => {
    pending = history.state?.revealed ? {} : { hash: location.hash.slice(1) };
    settle();
  });
  // A link to the current address fires no hashchange event.
  document.addEventListener("click", ({ target }) => {
    const named = target.closest("a[href]")?.getAttribute("href").endsWith(location.hash) && element(location.hash.slice(1));
    if (named) setTimeout(reveal, 0, named);
  });
  for (const name of ["wheel", "keydown", "pointerdown"]) {
    addEventListener(name, () => (pending = { details: pending.details }), { capture: true, passive: true });
  }
  document.addEventListener("DOMContentLoaded", start);
  addEventListener("pagehide", save);
  return { anchors, isShown, settle, stored, unfold };
})();
