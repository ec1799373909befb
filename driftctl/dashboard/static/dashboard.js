
{
  const root = document.documentElement;
  const element = (id) => document.getElementById(id);
  const SILENCE = 20_000;
  const LOST = {
    gone: ["Disconnected", "The dashboard does not answer, so what you see is old. If it has ended, run `driftctl dashboard` again."],
    out: ["Signed out", `This page is no longer signed in. For a new link, run \`driftctl dashboard --port ${location.port}\`.`],
  };

  // Storage belongs to one port, which a cookie does not.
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

  const ask = (path, facts = {}, method = "GET") => {
    const query = new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(location.search)), ...facts });
    return fetch(`${path}?${query}`, { method, headers: { "X-Driftctl-Key": pageKey() }, signal: AbortSignal.timeout(SILENCE) });
  };
  const answerTo = async (...request) => {
    const reply = await ask(...request).catch(() => null);
    if (!reply || reply.status === 403) throw new Error(reply ? LOST.out[1] : "The dashboard does not answer.");
    if (!reply.ok) throw new Error(await reply.text());
    return reply.text();
  };

  const ago = (seconds) => {
    const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds >= size) ?? [];
    return unit ? new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / size), unit) : "just now";
  };
  const within = (seconds) => `in ${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  const showTimes = (place) => {
    for (const time of place.querySelectorAll("time.ago, time.until")) {
      const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
      const text = time.matches(".ago") ? ago(seconds) : within(Math.max(0, -seconds));
      if (time.textContent !== text) time.textContent = text;
    }
  };

  let title = "driftctl";
  let iconColour;
  const showTab = (trouble) => {
    document.title = trouble ? `${trouble} · driftctl` : title;
    const colour = trouble ? "#8a94a3" : element("needs").textContent ? "#e0283f" : "#2f74e6";
    if (colour === iconColour) return;
    const canvas = Object.assign(document.createElement("canvas"), { width: 32, height: 32 });
    const pen = canvas.getContext("2d");
    pen.fillStyle = iconColour = colour;
    pen.arc(16, 16, 12, 0, 2 * Math.PI);
    pen.fill();
    document.querySelector("link[rel=icon]").href = canvas.toDataURL();
  };

  const showConnection = ([trouble, advice] = []) => {
    const text = trouble ?? "Live";
    if (element("connection").textContent !== text) {
      root.dataset.connection = trouble ? "lost" : "live";
      element("connection").textContent = text;
      element("lost").hidden = !trouble;
      const pieces = (advice ?? "").split("`");
      const code = (text) => Object.assign(document.createElement("code"), { className: "command", textContent: text });
      element("lost").replaceChildren(...pieces.map((text, place) => (place % 2 ? code(text) : text)));
    }
    showTab(trouble);
  };

  const update = ({ title: latest = title, ...parts }) => {
    title = latest;
    const pairs = Object.entries(parts).map(([id, html]) => {
      const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
      for (const control of content.querySelectorAll("#keys, .copy")) control.hidden = false;
      showTimes(content);
      return [element(id), content];
    });
    if (!pairs.length) return;
    const hadSteps = element("tree");
    morph(pairs);
    loadDiffs();
    // The address may name a step that was not there when the page loaded.
    if (!hadSteps && element("tree")) dispatchEvent(new Event("hashchange"));
  };

  const loadDiffs = () => {
    for (const box of document.querySelectorAll(".step > [open] .diffs:not([data-asked])")) {
      box.dataset.asked = "";
      box.textContent = "Reading the diff…";
      answerTo("/diffs", { step: box.dataset.step }).then(
        (html) => (box.innerHTML = html),
        (error) => {
          box.textContent = `${error.message} Open the step again to retry.`;
          box.closest("details").addEventListener("toggle", () => delete box.dataset.asked, { once: true });
        },
      );
    }
  };

  let socket, timer;
  const hangUp = () => {
    clearTimeout(timer);
    if (socket) socket.onmessage = socket.onclose = null;
    socket?.close();
  };
  const connect = () => {
    hangUp();
    timer = setTimeout(lose, SILENCE);
    socket = new WebSocket(`ws://${location.host}/live${location.search}`, ["driftctl", pageKey()]);
    socket.onclose = lose;
    socket.onmessage = ({ data }) => {
      clearTimeout(timer);
      timer = setTimeout(lose, SILENCE);
      update(JSON.parse(data));
      showConnection();
    };
  };
  // Browsers make a WebSocket wait longer after each failure, so none is tried until the server answers.
  const lose = async () => {
    hangUp();
    if (root.dataset.connection !== "lost") showConnection(LOST.gone);
    const reply = await ask("/signed-in").catch(() => null);
    showConnection(reply?.status === 403 ? LOST.out : LOST.gone);
    timer = setTimeout(reply?.ok ? connect : lose, reply?.ok ? 500 : 2000);
  };

  let toastTimer;
  const toast = (text, seconds) => {
    element("toast").textContent = text;
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => element("toast").replaceChildren(), seconds * 1000);
  };
  const DONE = {
    approve: "The call goes on.",
    deny: "The call was stopped.",
    dismiss: "The finding is dismissed.",
    mistaken: "Marked as mistaken.",
    unmark: "The mark is taken back.",
    acknowledge: "The stop stays listed on its project’s page.",
  };
  const act = async (button) => {
    if (button.ariaDisabled) return;
    const { action, ...facts } = button.dataset;
    button.ariaDisabled = true;
    try {
      await answerTo(`/${action}`, facts, "POST");
      toast(DONE[action], 4);
    } catch (error) {
      toast(error.message, 10);
    }
    button.ariaDisabled = null;
  };

  // The second half of a double click would land on whatever has moved up to take the first one's place.
  document.addEventListener("click", ({ target, detail }) => target.matches("[data-action]") && detail < 2 && act(target));
  document.addEventListener("toggle", loadDiffs, true);
  document.addEventListener("DOMContentLoaded", () => {
    showTimes(document);
    setInterval(() => document.hidden || showTimes(document), 1000);
    connect();
  });
  addEventListener("pagehide", hangUp);
  addEventListener("pageshow", ({ persisted }) => persisted && connect());
}
