"""How work is done in a project, learnt from its sessions with no model: wishes, commands and pitfalls."""
