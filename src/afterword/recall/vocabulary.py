"""Words that say little about what a prompt is about."""

from afterword.index.analyser import terms

_GRAMMAR = """
a about above after again against all also am an and any are as at be because been before being below
between both but by ca can could did do does doing down during each few for from further had has have having
he her here hers herself him himself his how i if in into is it its itself just me might more most must my
myself no nor not now of off on once only or other our ours out over own same shall she should so some such
than that the their theirs them then there these they this those through to too under until up us very was
we were what when where which while who whom whose why will with wo would you your yours
"""

_CHORES = """
add ahead already always anything apply ask back bad best better branch broken bug build call change check
clean code come commit continue correct create current debug delete describe diff done edit else error
everything explain fail failure feature file find fine finish first fix folder format function get give go
good great help implement improve issue keep know last latest let like line lint list look main make many
mean merge much need never new next nothing ok okay one open pass plan please pr problem proceed project
pull push put read ready really rebase redo refactor remember remove repo repository request rerun result
revert review right run save say see seem show simplify something start status step still stop stuff suite
summarise summarize summary sure take tell test thank thing think tidy today try two undo update use want
way well work write wrong yes
"""

STOP = frozenset(terms(_GRAMMAR))
"""They are left out of a query, unless it has nothing else."""
GENERIC = STOP | frozenset(terms(_CHORES))
"""Any coding session has them, so they help to rank but are no reason to speak."""
