"""Prefect's own cost: a flow of five empty tasks, or with `subflows` an empty subflow's seconds."""

import json
import sys
import time

from prefect import flow, task

SUBFLOWS = 20


@task
def nothing():
    pass


@flow
def five_tasks():
    for _ in range(5):
        nothing()


@flow
def empty():
    pass


@flow
def subflows():
    start = time.perf_counter()
    for _ in range(SUBFLOWS):
        empty()
    return (time.perf_counter() - start) / SUBFLOWS


print(json.dumps(subflows() if sys.argv[1:] == ["subflows"] else five_tasks()))
