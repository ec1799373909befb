const textOf = (parts) => parts.flatMap((it) => (it.type === "text" && !it.synthetic ? [it.text] : [])).join("\n");

export const Driftctl = async ({ client, directory }) => {
  if (isOff()) return {};
  const loaded = Date.now();
  const sessions = new Map();
  let hasWarned = false;
  let queue = Promise.resolve();

  // opencode does not wait for its `event` handler, so a queue keeps the events in order. It never rejects, because a
  // handler that throws blocks the tool.
  const inOrder = (work) => (queue = queue.then(work).catch(() => {}));
  const tell = (message) => void client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});

  /** A subagent is a session with a parent. */
  async function sessionOf(id) {
    if (!sessions.has(id)) {
      const { parentID, agent, time } = (await client.session.get({ path: { id } })).data;
      const parent = parentID && (await sessionOf(parentID));
      const ids = parent ? { ...parent.ids, agent_id: id, agent_type: agent } : { session_id: id };
      sessions.set(id, { id, ids, source: time.created < loaded ? "resume" : "startup", hints: [] });
    }
    return sessions.get(id);
  }

  async function ask(session, name, fields = {}) {
    const payload = JSON.stringify({ hook_event_name: name, ...session.ids, cwd: directory, ...fields });
    const output = await run(payload).catch(() => {
      if (!hasWarned) tell(WARNING);
      hasWarned = true;
    });
    const verdict = output?.trim() ? JSON.parse(output) : {};
    if (verdict.notice) tell(verdict.notice);
    if (verdict.action === "hint") session.hints.push(verdict.reason);
    if (verdict.action === "stop") client.session.abort({ path: { id: session.id } }).catch(() => {});
    return verdict;
  }

  async function onPrompt(session, { message, parts }) {
    Object.assign(session, { isRunning: true, hasFailed: false, lastMessage: "", prompt: message.id });
    if (session.ids.agent_id) return void (await ask(session, "SubagentStart"));
    if (!session.hasStarted) await ask(session, "SessionStart", { source: session.source });
    session.hasStarted = true;
    if (textOf(parts)) await ask(session, "UserPromptSubmit", { prompt: textOf(parts) });
    const text = session.hints.splice(0).join("\n\n");
    const ids = { id: `${parts.at(-1).id}0`, sessionID: session.id, messageID: message.id };
    if (text) parts.push({ ...ids, type: "text", text, synthetic: true });
  }

  async function onPart(session, { type, id, messageID, text, tool, callID, state, tokens, cost }) {
    if (type === "text" && messageID !== session.prompt) session.lastMessage = text;
    if (type === "step-finish") await ask(session, "Usage", { id, model: session.model, tokens, cost });
    if (type === "tool" && state.status === "error") {
      const call = { tool_name: tool, tool_use_id: callID, tool_input: state.input };
      await ask(session, "PostToolUseFailure", { ...call, error: state.error });
    }
  }

  async function onIdle(session) {
    if (!session.isRunning) return;
    session.isRunning = false;
    const name = session.hasFailed ? "Interrupt" : session.ids.agent_id ? "SubagentStop" : "Stop";
    await ask(session, name, { last_assistant_message: session.lastMessage });
  }

  const BUS_HANDLERS = {
    "message.updated": (session, { info }) => (session.model = info.modelID ?? session.model),
    "message.part.updated": (session, { part }) => onPart(session, part),
    "session.compacted": (session) => ask(session, "SessionStart", { source: "compact" }),
    "session.error": (session, { error }) => (session.hasFailed = error?.name !== "ContextOverflowError"),
    "session.idle": onIdle,
  };

  return {
    "chat.message": ({ sessionID }, output) => inOrder(async () => onPrompt(await sessionOf(sessionID), output)),

    async "tool.execute.before"({ sessionID, tool, callID }, { args }) {
      const call = { tool_name: tool, tool_use_id: callID, tool_input: args };
      const verdict = await inOrder(async () => ask(await sessionOf(sessionID), "PreToolUse", call));
      if (["block", "stop"].includes(verdict?.action)) throw new Error(verdict.reason);
    },

    "tool.execute.after": ({ sessionID, tool, callID, args }, result) =>
      inOrder(async () => {
        const session = await sessionOf(sessionID);
        const call = { tool_name: tool, tool_use_id: callID, tool_input: args };
        await ask(session, "PostToolUse", { ...call, output: result.output, exit: result.metadata?.exit });
        // The result of an MCP tool has another shape, so its hints wait for the next call.
        if (typeof result.output === "string") result.output = [result.output, ...session.hints.splice(0)].join("\n\n");
      }),

    async event({ event: { type, properties } }) {
      const session = sessions.get(properties?.sessionID);
      if (session && BUS_HANDLERS[type]) await inOrder(() => BUS_HANDLERS[type](session, properties));
    },

    dispose: () =>
      inOrder(async () => {
        for (const session of sessions.values()) if (session.hasStarted) await ask(session, "SessionEnd");
      }),
  };
};
