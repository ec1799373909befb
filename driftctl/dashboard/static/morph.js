
// Patches only the nodes that differ, to preserve focus, selection, scroll position and open details.
const morph = (() => {
  // The browser sets these attributes, so an update must not change them.
  const isClientState = (name) => ["open", "aria-disabled", "tabindex", "data-asked"].includes(name);

  const copyAttributes = (node, model) => {
    for (const name of node.getAttributeNames()) {
      if (!model.hasAttribute(name) && !isClientState(name)) node.removeAttribute(name);
    }
    for (const { name, value } of model.attributes) {
      if (node.getAttribute(name) !== value && !isClientState(name)) node.setAttribute(name, value);
    }
  };

  // An element with an id is never reused for another, so a button cannot change its meaning under the pointer.
  const fill = (parent, model, known) => {
    let cursor = parent.firstChild;
    for (const wanted of [...model.childNodes]) {
      while (cursor?.id && !known.wanted.has(cursor.id)) cursor = drop(cursor, known);
      const isAlike = cursor && !cursor.id && cursor.nodeName === wanted.nodeName;
      const node = (wanted.id ? known.present.get(wanted.id) : isAlike && cursor) || wanted.cloneNode();
      if (node.parentNode === parent && node !== cursor) {
        while (cursor !== node) cursor = drop(cursor, known);
      }
      if (node !== cursor) parent.insertBefore(node, cursor);
      known.present.delete(wanted.id);
      if (node.nodeType !== Node.ELEMENT_NODE) {
        if (node.data !== wanted.data) node.data = wanted.data;
      } else if (!node.isEqualNode(wanted)) {
        copyAttributes(node, wanted);
        if (!node.matches(".lazy")) fill(node, wanted, known);
      }
      cursor = node.nextSibling;
    }
    while (cursor) cursor = drop(cursor, known);
  };

  // Removes a node and returns the next. An open prompt stays, even if it has left the page's range or filter.
  const drop = (node, known) => {
    const next = node.nextSibling;
    if (known.keepsOpen && node.matches?.(".entry:has(> [open])") && !known.wanted.has(node.id)) {
      node.classList.add("kept");
      node.querySelector(".lazy").dataset.version = "kept"; // It is read once more, for whatever made it leave.
    } else node.remove();
    return next;
  };

  const byId = (root) => new Map([...root.querySelectorAll("[id]")].map((it) => [it.id, it]));

  return (pairs, keepsOpen = true) => {
    const focused = document.activeElement;
    const around = focused.closest("li[id], section[id]");
    const fallbacks = [around, around?.nextElementSibling, around?.previousElementSibling, focused.closest(".part")];
    const offsets = place.anchors();
    const inUse = [...document.querySelectorAll(".step > [open]"), focused.closest("details") ?? focused];
    const shown = inUse.filter(place.isShown);

    for (const [element, model] of pairs) fill(element, model, { present: byId(element), wanted: byId(model), keepsOpen });

    // As history grows, a step that is being read may be folded away.
    shown.filter((it) => it.isConnected).forEach(place.unfold);
    // Focus never falls on another button: the next key press would answer something that has not been read.
    const nextFocus = focused.isConnected ? focused : fallbacks.find((it) => it?.isConnected);
    if (nextFocus && nextFocus !== document.activeElement) {
      if (nextFocus !== focused) nextFocus.tabIndex = -1;
      nextFocus.focus({ preventScroll: true });
    }
    const [anchor, top] = offsets.find(([it]) => place.isShown(it)) ?? [];
    const moved = anchor ? anchor.getBoundingClientRect().top - top : 0;
    if (Math.abs(moved) >= 1) scrollBy(0, moved);
  };
})();
