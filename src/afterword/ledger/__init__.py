"""The usage ledger: what was recalled, why the rest was not, and what became of it."""
