import argparse
from dataclasses import asdict

from dq import config
from dq.cli.output import answer
from dq.operations.verify import verify


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq verify orders"
    parser.add_argument("dataset", nargs="?")


def run(args: argparse.Namespace) -> int:
    status = 0
    for dataset in config.load(args.config).chosen(args.dataset):
        found = verify(dataset)
        status = max(status, int(bool(found)))
        for each in found:
            line = f"{dataset.name} {each.partition}  {each.problem}; cure: {each.cure}"
            answer(args.json, {"dataset": dataset.name, **asdict(each)}, line)
        if not (found or args.json):
            print(f"{dataset.name}: its tables agree with the ledger")
    return status
