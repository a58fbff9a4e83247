export const Afterword = async ({ client, directory }) => {
  const started = new Set()
  const send = async (hook_event_name, input, output) => {
    const reply = await forward({ hook_event_name, cwd: directory, input, output })
    if (reply.systemMessage) client?.tui?.showToast({ body: { message: reply.systemMessage, variant: "info" } }).catch(() => {})
    return reply
  }
  return {
    "chat.message": async (input, output) => {
      const start = started.has(input.sessionID) ? {} : await send("session.start", input)
      started.add(input.sessionID)
      const text = [start.context, (await send("chat.message", input, output)).context].filter(Boolean).join("\n")
      const [first] = output.parts
      if (text && first) {
        const place = { id: `${first.id}z`, sessionID: input.sessionID, messageID: output.message.id }
        output.parts.push({ ...place, type: "text", synthetic: true, text })
      }
    },
    "tool.execute.before": async (input, output) => {
      if (/[\\/]memory/.test(JSON.stringify(output.args))) Object.assign(output.args, (await send("tool.execute.before", input, output)).args)
    },
    "tool.execute.after": async (input, output) => {
      if (!["bash", "edit", "write", "apply_patch"].includes(input.tool)) return
      const { context } = await send("tool.execute.after", input, output)
      if (context) output.output += `\n\n${context}`
    },
    "shell.env": async (input, output) => {
      if (input.sessionID) output.env.AFTERWORD_SESSION = input.sessionID
    },
    event: async ({ event }) => {
      if (event.type === "session.compacted") started.delete(event.properties.sessionID)
      if (["session.idle", "session.compacted"].includes(event.type)) await send(event.type, event.properties)
    },
  }
}
