export default {
  id: "afterword",
  name: "Afterword",
  register(api) {
    const started = new Set()
    const send = async (hook_event_name, event, { sessionId, sessionKey, workspaceDir, trigger } = {}) => {
      const reply = await forward({ hook_event_name, event, context: { sessionId, sessionKey, workspaceDir, trigger } })
      if (reply.systemMessage) api.logger?.info(reply.systemMessage)
      return reply
    }
    api.on("before_prompt_build", async ({ prompt }, ctx) => {
      const session = ctx?.sessionId ?? ctx?.sessionKey
      const start = started.has(session) ? {} : await send("session_start", {}, ctx)
      if (ctx?.trigger !== "heartbeat") started.add(session)
      const texts = [start.context, (await send("before_prompt_build", { prompt }, ctx)).context].filter(Boolean)
      if (texts.length) return { prependContext: texts.join("\n") }
    })
    api.on("before_tool_call", async (event, ctx) => {
      const isOurs = /afterword/.test(event.toolName) || /[\\/]memory/.test(JSON.stringify(event.params ?? {}))
      const { args, refusal } = isOurs ? await send("before_tool_call", event, ctx) : {}
      if (refusal) return { block: true, blockReason: refusal }
      if (args) return { params: args }
    })
    for (const name of ["after_tool_call", "agent_end", "before_compaction", "session_end"]) {
      api.on(name, async (event, ctx) => void (await send(name, event, ctx)))
    }
  },
}
