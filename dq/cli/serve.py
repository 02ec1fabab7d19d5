"""`dq serve`: every dataset's deployments and schedules, on a local server if none is set."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import timedelta

from dq import config
from dq.cli import options
from dq.config.fields import duration
from dq.core.errors import ConfigError
from dq.notify.channels import channels_of

LOOPBACK = ("127.0.0.1", "localhost")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  dq serve                                            a local server, with its UI on port 4200
  PREFECT_API_URL=http://prefect:4200/api dq serve    on a server that you already run"""
    parser.add_argument("--host", default="127.0.0.1", help="of the local server (%(default)s)")
    parser.add_argument("--port", type=int, default=4200, help="of the local server (%(default)s)")
    parser.add_argument("--limit", type=int, default=5, help="most runs at a time (%(default)s)")
    parser.add_argument(
        "--watch-every",
        type=duration,
        default="5m",
        metavar="DURATION",
        help="how often to look for missing and stuck dates (%(default)s)",
    )
    options.add_config(parser)


def run(args: argparse.Namespace) -> int:
    if min(args.limit, args.port) < 1 or args.watch_every < timedelta(seconds=1):
        raise ConfigError("--limit, --port and --watch-every must be at least 1")
    project = config.load(args.config)
    project.require_routes()

    from dq.flows import connection, serve, server

    deployments = serve.deployments(project, args.watch_every)
    with ExitStack() as stack:
        if api_url := connection.configured_api():
            connection.check_reachable(api_url)
        else:
            if args.host not in LOOPBACK and not connection.server_has_password():
                fix = "set PREFECT_SERVER_API_AUTH_STRING and PREFECT_API_AUTH_STRING"
                print(f"Whoever can reach {args.host} can run code here; {fix}.", file=sys.stderr)
            api_url = stack.enter_context(server.local_server(args.host, args.port))
            os.environ["PREFECT_API_URL"] = api_url
        ui_url = stack.enter_context(connection.using(api_url))
        for gap in silences(project):
            print(gap, file=sys.stderr)
        print(f"Serving {', '.join(deployment.name for deployment in deployments)}.")
        print(f"Open {ui_url}/deployments. Stop with Ctrl-C.", flush=True)
        serve.serve(deployments, args.limit)
    return 0


def silences(project: "config.Project") -> Iterator[str]:
    """Trouble that nobody would hear of, which is better learnt now than from a missed date."""
    for name, dataset in project.datasets.items():
        if not any(channel.route for channel in channels_of(project, dataset)):
            yield f"{name}: no route under notify: takes its alerts, so nobody is told."
        elif dataset.schedule and dataset.deadline is None:
            fix = "add, for example, `ready: {deadline: 8h}`"
            yield f"{name}: a date that never arrives raises no alert; {fix}."
