"""The usage ledger: what was recalled, and why the rest was not. It holds ids and numbers, never text."""
