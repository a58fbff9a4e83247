export default function (pi) {
  let start = {}
  let compacted = false
  let context, ui
  const send = async (hook_event_name, event, ctx) => {
    try {
      const session = ctx.sessionManager
      context = { cwd: ctx.cwd, sessionId: session.getSessionId(), sessionFile: session.getSessionFile() }
      ui = ctx.hasUI ? ctx.ui : undefined
    } catch {
      // Under -p, a turn's last events can come after the shutdown, when any use of ctx throws.
      ui = undefined
    }
    const reply = await forward({ hook_event_name, event, context })
    if (reply.systemMessage) ui?.notify(reply.systemMessage, "info")
    return reply
  }
  pi.on("session_start", async (event, ctx) => void (start = await send("session_start", event, ctx)))
  // Told only with the next prompt, as a reply that waited here would be lost if pi exits first.
  pi.on("session_compact", () => void (compacted = true))
  pi.on("before_agent_start", async ({ prompt }, ctx) => {
    if (compacted) start = await send("session_compact", {}, ctx)
    compacted = false
    const content = [start.context, (await send("before_agent_start", { prompt }, ctx)).context].filter(Boolean).join("\n")
    start = {}
    if (content) return { message: { customType: "afterword", content, display: false } }
  })
  pi.on("tool_call", async (event, ctx) => {
    if (/[\\/]memory/.test(JSON.stringify(event.input))) Object.assign(event.input, (await send("tool_call", event, ctx)).args)
  })
  pi.on("tool_result", async (event, ctx) => {
    if (!["bash", "edit", "write"].includes(event.toolName)) return
    const { context } = await send("tool_result", event, ctx)
    if (context) return { content: [...event.content, { type: "text", text: context }] }
  })
  for (const name of ["agent_end", "session_before_compact", "session_shutdown"]) {
    pi.on(name, async (event, ctx) => void (await send(name, {}, ctx)))
  }
  for (const { name, description, parameters } of AFTERWORD.tools) {
    const execute = async (id, params, signal, onUpdate, ctx) => {
      const env = { ...process.env, ...AFTERWORD.env, AFTERWORD_SESSION: ctx.sessionManager.getSessionId() }
      const text = await run([...AFTERWORD.call, name], params, 60000, { cwd: ctx.cwd, env })
      return { content: [{ type: "text", text }], details: {} }
    }
    pi.registerTool({ name: `afterword_${name}`, label: `Afterword ${name}`, description, parameters, execute })
  }
}
