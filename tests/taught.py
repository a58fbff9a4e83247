"""Sessions from which the playbook learns one entry of a kind."""

from support import Session

WISH = "From now on, always run the spellchecker before you commit."
MISSING = "cat: quokka.conf: No such file or directory"
CURE = "running `cp build.sh quokka.conf`"


def teach_wish(text=WISH, session="wish", cwd=None):
    Session(session, cwd).say(text).fire()


def teach_command():
    for number in range(3):
        Session(f"command-{number}").say("Carry on").run("bun run test").fire()


def teach_failing_command():
    for number in range(2):
        session = Session(f"failing-{number}").say("Carry on")
        session.run("rtk bun run test", "error: unrecognized subcommand 'bun'").run("bun run test").fire()


def teach_pitfall():
    for number in range(2):
        session = Session(f"pitfall-{number}").say("Build it").run("sh build.sh", MISSING)
        session.run("cp build.sh quokka.conf").run("sh build.sh").fire("SessionEnd")
