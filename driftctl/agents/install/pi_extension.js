// Reasoning is sent when this much of it is new, and then only its end.
const NEW_LINES = 10;
const NEW_CHARACTERS = 1_500;
const KEPT_CHARACTERS = 32_000;

const textOf = (content) => content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
const note = (content) => ({ customType: "driftctl", content, display: true });
const withoutImages = (key, value) => (value?.type === "image" ? { type: "image" } : value);

export default function (pi) {
  if (isOff()) return;
  let hasWarned = false;
  let hasContinued = false;
  let lastMessage = "";
  let thought = null;
  let waiting = []; // Hints for the next prompt.

  function tell(ctx, text, level = "warning") {
    if (ctx.hasUI) ctx.ui.notify(text, level);
    else console.error(text);
  }

  async function ask(ctx, name, event, more = {}) {
    const session = ctx.sessionManager;
    const facts = { session_id: session.getSessionId(), transcript_path: session.getSessionFile(), cwd: ctx.cwd };
    const payload = JSON.stringify({ hook_event_name: name, ...facts, hasUI: ctx.hasUI, event, ...more }, withoutImages);
    const output = await run(payload).catch(() => {
      if (!hasWarned) tell(ctx, WARNING);
      hasWarned = true;
    });
    const verdict = output?.trim() ? JSON.parse(output) : {};
    if (verdict.notice) tell(ctx, verdict.notice);
    return verdict;
  }

  // A handler that throws blocks the tool.
  function on(name, handler) {
    pi.on(name, async (event, ctx) => {
      try {
        return await handler(event, ctx);
      } catch {
        return undefined;
      }
    });
  }

  function hint(ctx, reason) {
    if (!reason) return;
    if (ctx.isIdle()) waiting.push(reason);
    else pi.sendMessage(note(reason), { deliverAs: "steer" });
  }

  on("session_start", async (event, ctx) => {
    waiting = [];
    hint(ctx, (await ask(ctx, event.type, event)).reason);
    // If a local and a global extension both register the command, Pi renames them.
    if (!pi.getCommands().some(({ name }) => name === "driftctl")) registerCommand();
  });

  on("session_compact", async ({ type, reason }, ctx) => hint(ctx, (await ask(ctx, type, { type, reason })).reason));

  on("before_agent_start", async ({ type, prompt }, ctx) => {
    hasContinued = false;
    lastMessage = "";
    const hints = [...waiting.splice(0), (await ask(ctx, type, { type, prompt })).reason].filter(Boolean);
    return hints.length ? { message: note(hints.join("\n\n")) } : undefined;
  });

  async function command(words, ctx) {
    const { reason } = await ask(ctx, "command", { words });
    if (reason) tell(ctx, reason, "info");
  }

  function registerCommand() {
    pi.registerCommand("driftctl", {
      description: "See the guard's status, reset it, calibrate the brake, or mark a stop as mistaken",
      handler: (words, ctx) => command(words, ctx).catch(() => {}),
    });
  }

  on("tool_call", async (event, ctx) => {
    const { action, reason } = await ask(ctx, event.type, event);
    if (action === "stop") return { block: true, reason, terminate: true };
    if (action === "block" || (action === "ask" && !(await ctx.ui.confirm("Let this call run?", reason)))) {
      return { block: true, reason };
    }
    if (action === "hint") hint(ctx, reason);
  });

  on("tool_result", async (event, ctx) => {
    const { action, reason } = await ask(ctx, event.type, event);
    if (action === "stop") ctx.abort();
    if (!reason) return;
    return { content: [...event.content, { type: "text", text: reason }], structuredContent: event.structuredContent };
  });

  on("message_end", ({ message }) => {
    if (message.role === "assistant") lastMessage = textOf(message.content);
  });

  async function judge(ctx, own, final) {
    own.lines = own.characters = 0;
    const { action, reason } = await ask(ctx, "thinking", { text: own.text, final });
    // A verdict that comes after its block has ended must not abort whatever runs by then.
    if (thought !== own) return;
    if (action === "stop") {
      thought = null;
      ctx.abort();
    } else hint(ctx, reason);
  }

  // Pi awaits every delta, so the stream is not made to wait for a verdict, and only one is asked for at a time.
  on("message_update", async ({ assistantMessageEvent: { type, delta } }, ctx) => {
    if (type === "thinking_start") thought = { text: "", lines: 0, characters: 0, pending: null };
    const own = thought;
    if (own && type === "thinking_delta") {
      own.text = (own.text + delta).slice(-KEPT_CHARACTERS);
      own.lines += delta.split("\n").length - 1;
      own.characters += delta.length;
      if (!own.pending && (own.lines >= NEW_LINES || own.characters >= NEW_CHARACTERS)) {
        own.pending = judge(ctx, own, false).catch(() => {}).then(() => (own.pending = null));
      }
    } else if (own && type === "thinking_end") {
      await own.pending;
      if (thought === own && own.text) await judge(ctx, own, true);
      thought = null;
    }
  });

  on("agent_settled", () => void (thought = null));

  on("agent_before_settle", async ({ type, outcome, entries }, ctx) => {
    const more = { last_assistant_message: lastMessage, stop_hook_active: hasContinued };
    const { action, reason } = await ask(ctx, type, { type, outcome }, more);
    if (action !== "block" || outcome !== "completed") return;
    hasContinued = true;
    return { continue: true, entries: [...entries, { type: "custom_message", ...note(reason) }] };
  });

  on("session_shutdown", async (event, ctx) => void (await ask(ctx, event.type, event)));
}
