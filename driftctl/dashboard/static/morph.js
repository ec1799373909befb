
// Patches only the nodes that differ, to preserve focus, selection, scroll position and open details.
const morph = (() => {
  // The browser sets these attributes, so an update must not remove them.
  const isClientState = (name) => ["open", "aria-disabled", "tabindex"].includes(name);

  const copyAttributes = (node, model) => {
    for (const name of node.getAttributeNames()) {
      if (!model.hasAttribute(name) && !isClientState(name)) node.removeAttribute(name);
    }
    for (const { name, value } of model.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
  };

  // An element with an id is never reused for another, so a button cannot change its meaning under the pointer.
  const fill = (parent, model, known) => {
    let cursor = parent.firstChild;
    for (const wanted of [...model.childNodes]) {
      while (cursor?.id && !known.wanted.has(cursor.id)) cursor = removeAndAdvance(cursor);
      const isAlike = cursor && !cursor.id && cursor.nodeName === wanted.nodeName;
      const node = (wanted.id ? known.present.get(wanted.id) : isAlike && cursor) || wanted.cloneNode();
      if (node.parentNode === parent && node !== cursor) {
        while (cursor !== node) cursor = removeAndAdvance(cursor);
      }
      if (node !== cursor) parent.insertBefore(node, cursor);
      known.present.delete(wanted.id);
      if (node.nodeType !== Node.ELEMENT_NODE) {
        if (node.data !== wanted.data) node.data = wanted.data;
      } else if (!node.isEqualNode(wanted) && !node.matches(".diffs")) {
        copyAttributes(node, wanted);
        fill(node, wanted, known);
      }
      cursor = node.nextSibling;
    }
    while (cursor) cursor = removeAndAdvance(cursor);
  };

  const removeAndAdvance = (node) => {
    const next = node.nextSibling;
    node.remove();
    return next;
  };

  const byId = (root) => new Map([...root.querySelectorAll("[id]")].map((it) => [it.id, it]));
  const isShown = (element) => element.isConnected && !element.parentElement.closest("details:not([open])");

  // Returns the elements nearest the top of the window, with their offsets. The update may remove any of them.
  const scrollAnchors = () => {
    const candidates = scrollY ? document.querySelectorAll("main :is(li, section, .answers > div)[id]") : [];
    const offsets = [...candidates].filter(isShown).map((it) => [it, it.getBoundingClientRect().top]);
    const pointedAt = offsets.filter(([it, top]) => top > 0 && top < innerHeight && it.matches("li:is(:hover, :focus-within)"));
    return [...pointedAt, ...offsets.sort((a, b) => Math.abs(a[1]) - Math.abs(b[1])).slice(0, 10)];
  };

  return (pairs) => {
    const focused = document.activeElement;
    const around = focused.closest("li[id], section[id]");
    const fallbacks = [around, around?.nextElementSibling, around?.previousElementSibling, focused.closest(".part")];
    const offsets = scrollAnchors();
    const inUse = [...document.querySelectorAll(".step > [open]"), focused.closest("details") ?? focused];
    const shown = inUse.filter(isShown);

    for (const [element, model] of pairs) fill(element, model, { present: byId(element), wanted: byId(model) });

    // As history grows, a step that is being read may be folded away.
    for (const element of shown.filter((it) => it.isConnected)) {
      for (let fold = element; (fold = fold.parentElement.closest("details")); ) fold.open = true;
    }
    // Focus never falls on another button: the next key press would answer something that has not been read.
    const nextFocus = focused.isConnected ? focused : fallbacks.find((it) => it?.isConnected);
    if (nextFocus && nextFocus !== document.activeElement) {
      if (nextFocus !== focused) nextFocus.tabIndex = -1;
      nextFocus.focus({ preventScroll: true });
    }
    const [anchor, top] = offsets.find(([it]) => isShown(it)) ?? [];
    const moved = anchor ? anchor.getBoundingClientRect().top - top : 0;
    if (Math.abs(moved) >= 1) scrollBy(0, moved);
  };
})();
