"""The peer: Optuna's ask and tell, in process, with a random sampler and one categorical."""

import random
import time

import optuna


def optuna_rounds(database_url: str, arms: int, seconds: float) -> float:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = optuna.storages.RDBStorage(database_url.replace("postgresql:", "postgresql+psycopg:"))
    study = optuna.create_study(storage=storage, sampler=optuna.samplers.RandomSampler(0))
    choices, rounds, started = [str(arm) for arm in range(arms)], 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        trial = study.ask()
        trial.suggest_categorical("arm", choices)
        study.tell(trial, random.randint(0, 10))
        rounds += 1
    storage.engine.dispose()
    return rounds / elapsed
