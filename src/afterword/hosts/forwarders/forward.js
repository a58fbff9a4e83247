import { spawn } from "node:child_process"

// Resolves with what the program printed. It never rejects, so no fault of ours reaches the host.
const run = ([program, ...args], input, timeout, options = {}) =>
  new Promise((resolve) => {
    const pieces = []
    const child = spawn(program, args, { stdio: ["pipe", "pipe", "ignore"], windowsHide: true, timeout, ...options })
    child.on("error", (error) => resolve(`afterword could not be started: ${error.message}`))
    child.on("close", () => resolve(Buffer.concat(pieces).toString()))
    child.stdout.on("data", (piece) => pieces.push(piece))
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify(input))
  })

const forward = async (payload) => {
  try {
    return JSON.parse(await run(AFTERWORD.hook, payload, 5000))
  } catch {
    return {}
  }
}
