
{
  const root = document.documentElement;
  const element = (id) => document.getElementById(id);
  const TIMEOUT = 20_000;
  const CONNECTION_ERRORS = {
    gone: ["Disconnected", "The dashboard does not answer, so what you see is old. If it has ended, run `driftctl dashboard` again."],
    out: ["Signed out", `This page is no longer signed in. For a new link, run \`driftctl dashboard --port ${location.port}\`.`],
  };

  // Unlike a cookie, local storage is private to one port.
  let key = root.dataset.key;
  try {
    if (key) localStorage.setItem("driftctl-key", key);
  } catch {}
  const pageKey = () => {
    try {
      key = localStorage.getItem("driftctl-key") ?? key;
    } catch {}
    return key ?? "none";
  };
  if (key) history.replaceState(null, "", root.dataset.address);
  delete root.dataset.key;

  const send = (path, data = {}, method = "GET") => {
    const query = new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(location.search)), ...data });
    return fetch(`${path}?${query}`, { method, headers: { "X-Driftctl-Key": pageKey() }, signal: AbortSignal.timeout(TIMEOUT) });
  };
  const fetchText = async (...request) => {
    const reply = await send(...request).catch(() => null);
    if (!reply || reply.status === 403) throw new Error(reply ? CONNECTION_ERRORS.out[1] : "The dashboard does not answer.");
    if (!reply.ok) throw new Error(await reply.text());
    return reply.text();
  };

  const ago = (seconds) => {
    const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds >= size) ?? [];
    return unit ? new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / size), unit) : "just now";
  };
  const countdown = (seconds) => `in ${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  const showTimes = (container) => {
    for (const time of container.querySelectorAll("time.ago, time.until")) {
      const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
      const text = time.matches(".ago") ? ago(seconds) : countdown(Math.max(0, -seconds));
      if (time.textContent !== text) time.textContent = text;
    }
  };

  let title = "driftctl";
  let iconColor;
  const showTab = (error) => {
    document.title = error ? `${error} · driftctl` : title;
    const color = error ? "#8a94a3" : element("needs").textContent ? "#e0283f" : "#2f74e6";
    if (color === iconColor) return;
    const canvas = Object.assign(document.createElement("canvas"), { width: 32, height: 32 });
    const context = canvas.getContext("2d");
    context.fillStyle = iconColor = color;
    context.arc(16, 16, 12, 0, 2 * Math.PI);
    context.fill();
    document.querySelector("link[rel=icon]").href = canvas.toDataURL();
  };

  const showConnection = ([error, advice] = []) => {
    const text = error ?? "Live";
    if (element("connection").textContent !== text) {
      root.dataset.connection = error ? "lost" : "live";
      element("connection").textContent = text;
      element("lost").hidden = !error;
      const pieces = (advice ?? "").split("`");
      const code = (text) => Object.assign(document.createElement("code"), { className: "command", textContent: text });
      element("lost").replaceChildren(...pieces.map((text, index) => (index % 2 ? code(text) : text)));
    }
    showTab(error);
  };

  const parse = (html) => {
    const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
    showTimes(content);
    return content;
  };

  let isNewFilter = false;
  const update = ({ title: latest = title, ...parts }) => {
    title = latest;
    const pairs = Object.entries(parts).map(([id, html]) => [element(id), parse(html)]);
    if (!pairs.length) return;
    morph(pairs, !isNewFilter);
    place.settle();
    loadOpened();
    if (element("entries")?.ariaBusy === "true") return;
    isNewFilter = false;
    // New prompts have pushed an open one off the end. A longer list keeps it up to date, and has it after a reload.
    if (element("more") && document.querySelector(".kept:last-child")) showMore();
  };

  // A step's diffs and a prompt's story are fetched when they are opened, and again when their version changes.
  const loadOpened = () => {
    for (const box of document.querySelectorAll(":is(.step, .entry) > [open] .lazy")) {
      const { route, version = "", asked, ...data } = box.dataset;
      if (asked === version) continue;
      box.dataset.asked = version;
      if (!box.firstChild) box.textContent = "Reading…";
      fetchText(route, data).then(
        (html) => {
          if (box.dataset.asked !== version) return;
          morph([[box, parse(html)]]);
          place.settle();
        },
        (error) => {
          if (box.firstElementChild) toast(error.message, 10);
          else box.textContent = `${error.message} Open it again to retry.`;
          box.closest("details").addEventListener("toggle", () => delete box.dataset.asked, { once: true });
        },
      );
    }
  };

  // The filters are part of the address, so a reload, Back and a bookmark keep them.
  const setQuery = (values) => {
    const address = new URL(location);
    for (const [name, value] of Object.entries(values)) {
      if (value) address.searchParams.set(name, value);
      else address.searchParams.delete(name);
    }
    if (address.href === location.href) return false;
    history.replaceState(history.state, "", address);
    connect();
    return true;
  };
  const showMore = () => setQuery({ n: element("more").dataset.limit });
  let filterTimer;
  const filter = () => {
    clearTimeout(filterTimer);
    filterTimer = setTimeout(() => {
      const values = Object.fromEntries([...document.querySelectorAll("#filters [name]")].map((it) => [it.name, it.value]));
      if (setQuery({ ...values, n: "" })) isNewFilter = true;
    }, 200);
  };

  const staysOnPage = (link) => {
    const projectOf = ({ search }) => new URLSearchParams(search).get("project");
    return /^#(step|prompt)-/.test(link.hash) && projectOf(link) === projectOf(location) && element(link.hash.slice(1));
  };

  let socket, timer, connectedTo;
  const disconnect = () => {
    clearTimeout(timer);
    if (socket) socket.onmessage = socket.onclose = null;
    socket?.close();
  };
  const connect = () => {
    disconnect();
    timer = setTimeout(reconnect, TIMEOUT);
    connectedTo = location.search;
    socket = new WebSocket(`ws://${location.host}/live${location.search}`, ["driftctl", pageKey()]);
    socket.onclose = reconnect;
    socket.onmessage = ({ data }) => {
      clearTimeout(timer);
      timer = setTimeout(reconnect, TIMEOUT);
      update(JSON.parse(data));
      showConnection();
    };
  };
  // Browsers make a WebSocket wait longer after each failure, so none is tried until the server answers.
  const reconnect = async () => {
    disconnect();
    if (root.dataset.connection !== "lost") showConnection(CONNECTION_ERRORS.gone);
    const reply = await send("/signed-in").catch(() => null);
    showConnection(reply?.status === 403 ? CONNECTION_ERRORS.out : CONNECTION_ERRORS.gone);
    timer = setTimeout(reply?.ok ? connect : reconnect, reply?.ok ? 500 : 2000);
  };

  let toastTimer;
  const toast = (text, seconds, ...more) => {
    element("toast").replaceChildren(text, ...more);
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => element("toast").replaceChildren(), seconds * 1000);
  };
  const SUCCESS_MESSAGES = {
    approve: "The call goes on.",
    deny: "The call was stopped.",
    dismiss: "The finding is dismissed.",
    undismiss: "The dismissal is taken back.",
    mistaken: "Marked as mistaken.",
    unmark: "The mark is taken back.",
    acknowledge: "The stop stays listed on its project’s page.",
  };
  const runAction = async (button) => {
    if (button.ariaDisabled) return;
    const { action, ...data } = button.dataset;
    button.ariaDisabled = true;
    try {
      await fetchText(`/${action}`, data, "POST");
      const undo = Object.assign(document.createElement("button"), { textContent: "Take back" });
      Object.assign(undo.dataset, data, { action: "undismiss" });
      if (action === "dismiss") toast(SUCCESS_MESSAGES[action], 10, undo);
      else toast(SUCCESS_MESSAGES[action], 4);
    } catch (error) {
      toast(error.message, 10);
    }
    button.ariaDisabled = null;
  };

  // The second half of a double click would land on whatever has moved up to take the first one's place.
  document.addEventListener("click", ({ target, detail }) => target.matches("[data-action]") && detail < 2 && runAction(target));
  document.addEventListener("click", (event) => {
    if (event.target.matches("#more")) showMore();
    const link = event.target.closest("a[href^='/']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || !staysOnPage(link)) return;
    event.preventDefault();
    location.hash = link.hash;
  });
  document.addEventListener("input", filter);
  document.addEventListener("toggle", loadOpened, true);
  // Back may lead to an entry of this page that had other filters.
  addEventListener("popstate", () => location.search === connectedTo || location.reload());
  document.addEventListener("DOMContentLoaded", () => {
    showTimes(document);
    setInterval(() => document.hidden || showTimes(document), 1000);
    connect();
  });
  addEventListener("pagehide", disconnect);
  addEventListener("pageshow", ({ persisted }) => persisted && connect());
}
