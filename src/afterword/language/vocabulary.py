"""Words that say little about what a prompt is about."""

from afterword.language.analyser import terms

GRAMMAR = """
a about above after again against all also am an and any are as at be because been before being below
between both but by ca can could did do does doing down during each few for from further had has have having
he her here hers herself him himself his how i if in into is it its itself just me might more most must my
myself no nor not now of off on once only or other our ours out over own same shall she should so some such
than that the their theirs them then there these they this those through to too under until up us very was
we were what when where which while who whom whose why will with wo would you your yours
"""

_CHORES = """
0 1 2 3 4 5 actually add address ahead already always amend another anything apply approach ask back bad best
better bit branch broke broken bug build bump call carry change changelog check ci clean cleanup code codebase
come comment commit compile conflict continue correct create current debug delete describe description diff
different discard doc docstring documentation done double draft edit else error everything explain fail
failure feature feedback file find fine finish first fix fmt folder forget format formatter function get git
give go going good great green happen help helper idea implement improve instead issue keep know last latest
leave left let like line lint linter list look lot made main make many mark maybe mean merge message move much
need never new next nothing ok okay old one open option origin output pass plan please pr previous problem
proceed project pull push put quick read readme ready really rebase redo refactor remaining remember remote
remove rename reply repo repository request rerun resolve rest result revert review reviewer rid right run
save say second see seem show simplify skip something split squash stage start stash status step still stop
stuff suggestion suite summarise summarize summary sure take task tell test thank thing think third three tidy
time today todo touch try two typo uncommitted understand undo unit unused update use verify wait want warning
way well work write wrong yeah yes
"""

STOP = frozenset(terms(GRAMMAR))
"""Terms that are left out of a query, unless it has no others."""
GENERIC = STOP | frozenset(terms(_CHORES))
"""Terms that occur in any coding session. They help to rank, but are no reason to recall anything."""
POINTING = frozenset(terms("this that these those it here again your my me"))
"""Terms by which a prompt refers to something that is already in the conversation."""
