"""The core operations on a project's memories and events: write, show, search, review and undo."""
