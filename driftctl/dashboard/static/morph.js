
// Changes only what differs, so that focus, selection, the scroll position and what is open all stay.
const morph = (() => {
  // The reader, not the server, decides these.
  const isReaders = (name) => ["open", "aria-disabled", "tabindex"].includes(name);

  const copyAttributes = (node, model) => {
    for (const name of node.getAttributeNames()) {
      if (!model.hasAttribute(name) && !isReaders(name)) node.removeAttribute(name);
    }
    for (const { name, value } of model.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
  };

  // An element with an id is only ever itself, so a button never comes to mean something else under the pointer.
  const fill = (parent, model, known) => {
    let cursor = parent.firstChild;
    for (const wanted of [...model.childNodes]) {
      while (cursor?.id && !known.wanted.has(cursor.id)) cursor = removed(cursor);
      const isAlike = cursor && !cursor.id && cursor.nodeName === wanted.nodeName;
      const node = (wanted.id ? known.present.get(wanted.id) : isAlike && cursor) || wanted.cloneNode();
      if (node.parentNode === parent && node !== cursor) {
        while (cursor !== node) cursor = removed(cursor);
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
    while (cursor) cursor = removed(cursor);
  };

  const removed = (node) => {
    const next = node.nextSibling;
    node.remove();
    return next;
  };

  const byId = (root) => new Map([...root.querySelectorAll("[id]")].map((it) => [it.id, it]));
  const isShown = (element) => element.isConnected && !element.parentElement.closest("details:not([open])");

  // The things nearest the top of the window, each with its place. Any of them may be about to go.
  const landmarks = () => {
    const candidates = scrollY ? document.querySelectorAll("main :is(li, section, .answers > div)[id]") : [];
    const places = [...candidates].filter(isShown).map((it) => [it, it.getBoundingClientRect().top]);
    const held = places.filter(([it, top]) => top > 0 && top < innerHeight && it.matches("li:is(:hover, :focus-within)"));
    return [...held, ...places.sort((a, b) => Math.abs(a[1]) - Math.abs(b[1])).slice(0, 10)];
  };

  return (pairs) => {
    const focused = document.activeElement;
    const around = focused.closest("li[id], section[id]");
    const fallbacks = [around, around?.nextElementSibling, around?.previousElementSibling, focused.closest(".part")];
    const places = landmarks();
    const inUse = [...document.querySelectorAll(".step > [open]"), focused.closest("details") ?? focused];
    const shown = inUse.filter(isShown);

    for (const [element, model] of pairs) fill(element, model, { present: byId(element), wanted: byId(model) });

    // As history grows, a step that is being read may be folded away.
    for (const element of shown.filter((it) => it.isConnected)) {
      for (let fold = element; (fold = fold.parentElement.closest("details")); ) fold.open = true;
    }
    // Focus never falls on another button: the next key press would answer something that has not been read.
    const heir = focused.isConnected ? focused : fallbacks.find((it) => it?.isConnected);
    if (heir && heir !== document.activeElement) {
      if (heir !== focused) heir.tabIndex = -1;
      heir.focus({ preventScroll: true });
    }
    const [landmark, top] = places.find(([it]) => isShown(it)) ?? [];
    const moved = landmark ? landmark.getBoundingClientRect().top - top : 0;
    if (Math.abs(moved) >= 1) scrollBy(0, moved);
  };
})();
