"""Finding the secrets in a text: by their form, by the name that they are given, and by where they stand.

Every search is anchored, and looks a bounded way ahead or never looks again, so the time is linear in the
text. Patterns are compiled when a text first has a word that calls for them, as a hook can't spare the time.
"""
