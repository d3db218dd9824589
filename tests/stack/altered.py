"""`linbai` with one thing altered, which the first argument names. conftest.py says what for."""

import sys
import threading
import time
from pathlib import Path

from backend.cli.main import main
from backend.learning import step, studying
from backend.worker import pacer, sweeper


def install_gate(folder):
    compute_update, advance, held = studying.compute_update, pacer.advance, set()

    def held_at_the_gate(snapshot):
        if (
            snapshot.backlog
            and snapshot.backlog.unsettled.complete
            and not (folder / "open").exists()
        ):
            held.add(threading.get_ident())
            (folder / "entered").touch()
            while not (folder / "open").exists():
                time.sleep(0.02)
        return compute_update(snapshot)

    def noting_the_end(*arguments, **options):
        owes_refresh = advance(*arguments, **options)
        if threading.get_ident() in held:
            (folder / "ended").touch()
        return owes_refresh

    studying.compute_update, pacer.advance = held_at_the_gate, noting_the_end


if __name__ == "__main__":
    alteration, _, argument = sys.argv.pop(1).partition("=")
    if alteration == "gate":
        install_gate(Path(argument))
    else:
        assert sweeper.sweep is step.sweep
        sweeper.sweep = lambda service: []
    main()
