"""The one way in. `memory.Memory` is public; the other modules serve it and the surfaces."""
