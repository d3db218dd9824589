"""Live XY-adaptive. docs/method.md gives the method and its proof.

Only `bets`, `wealth` and `account` carry the promise. Everything else chooses where to look and
how much to stake, from earlier phases: a poor choice there costs rewards, never validity.
"""
