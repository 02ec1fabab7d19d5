"""`dq notify`: test the routes, or do the watchdog's round without Prefect."""

import argparse

from dq import config, notify
from dq.cli.output import answer, warn
from dq.core.errors import ConfigError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  dq notify test           send a test alert to every route
  dq notify test orders    to the routes of one dataset
  dq notify watch          alert on missing and stuck dates, and retry failed deliveries"""
    parser.add_argument("action", choices=["test", "watch"])
    parser.add_argument("dataset", nargs="?", help="default: every dataset")


def run(args: argparse.Namespace) -> int:
    project = config.load(args.config)
    project.chosen(args.dataset)  # Refuses an unknown name.
    broken: list[str] = []
    project.require_routes(args.dataset)
    if args.action == "test":
        made = notify.send_test(project, args.dataset)
        if not made:
            raise ConfigError(f"{project.place_of('notify')}: no route to test; add one to notify:")
    else:
        from dq.operations.watch import watch

        rounds = list(watch(project, args.dataset))
        made = [delivery for each in rounds for delivery in each.deliveries]
        broken = [each.standing.detail for each in rounds if each.standing.state == "broken"]
    for cause in dict.fromkeys(broken):
        warn(cause)
    for delivery in made:
        answer(args.json, delivery.model_dump(mode="json"), delivery)
    return 0 if not broken and all(delivery.delivered for delivery in made) else 2
