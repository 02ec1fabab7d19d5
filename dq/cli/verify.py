import argparse
from dataclasses import asdict

from dq import config
from dq.cli.arguments import add_config, add_json
from dq.cli.output import plain, print_json
from dq.operations.verify import verify


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq verify orders"
    parser.add_argument("dataset", nargs="?")
    add_json(parser)
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    status = 0
    for dataset in config.load(args.config).chosen(args.dataset):
        found = verify(dataset)
        status = max(status, int(bool(found)))
        for each in found:
            if args.json:
                print_json({"dataset": dataset.name, **asdict(each)})
            else:
                print(plain(f"{dataset.name} {each.partition}  {each.problem}; cure: {each.cure}"))
        if not (found or args.json):
            print(f"{dataset.name}: its tables agree with the ledger")
    return status
