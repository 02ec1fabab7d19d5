"""`dq serve`: every dataset's deployments and schedules, on a local server if none is set."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import timedelta

from dq import config
from dq.cli import arguments
from dq.cli.report_server import report_server
from dq.config import serving
from dq.config.kinds import duration
from dq.core.errors import ConfigError
from dq.core.hosts import LOOPBACK
from dq.notify.channels import channels_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  dq serve                                            a local server, with its UI on port 4200
  PREFECT_API_URL=http://prefect:4200/api dq serve    on a server that you already run"""
    parser.add_argument("--host", default="127.0.0.1", help="of the local server (%(default)s)")
    parser.add_argument("--port", type=int, default=4200, help="of the local server (%(default)s)")
    parser.add_argument(
        "--report-port",
        type=int,
        metavar="PORT",
        help="of the report, on loopback (the last one used, or any free one)",
    )
    parser.add_argument("--limit", type=int, default=5, help="most runs at a time (%(default)s)")
    parser.add_argument(
        "--watch-every",
        type=duration,
        default="5m",
        metavar="DURATION",
        help="how often to look for missing and stuck dates (%(default)s)",
    )
    arguments.add_config(parser)


def run(args: argparse.Namespace) -> int:
    if min(args.limit, args.port) < 1 or args.watch_every < timedelta(seconds=1):
        raise ConfigError("--limit, --port and --watch-every must be at least 1")
    project = config.load(args.config)
    project.require_routes()

    from dq.flows import connection, links, serve, server

    deployments = serve.deployments(project, args.watch_every)
    before = serving.last(project.path)
    # The same port as last time keeps the links in old alerts alive.
    ports = [args.report_port] if args.report_port else [before.report_port if before else 0, 0]
    with ExitStack() as stack:
        announce = stack.enter_context(serving.claimed(project.path, warn))
        own_api = None
        if api_url := connection.configured_api():
            connection.check_reachable(api_url)
        else:
            if args.host not in LOOPBACK and not connection.server_has_password():
                fix = "set PREFECT_SERVER_API_AUTH_STRING and PREFECT_API_AUTH_STRING"
                warn(f"Whoever can reach {args.host} can run code here; {fix}.")
            api_url = own_api = stack.enter_context(server.local_server(args.host, args.port))
            os.environ["PREFECT_API_URL"] = api_url
        ui_url = stack.enter_context(connection.using(api_url))
        port = stack.enter_context(report_server(project.path, ports))
        announce(here := serving.Serving(report_port=port, api_url=own_api))
        for gap in silences(project):
            warn(gap)

        def on_ready(paused: list[str]) -> None:
            if paused:
                warn(f"Still paused, until you resume them in the UI: {', '.join(paused)}.")
            print(f"Serving {', '.join(deployment.name for deployment in deployments)}.")
            print(f"Status: {links.status_url(project.path)}")
            print(f"Report: {here.report_url()}")
            print(f"Open {ui_url}/deployments. Stop with Ctrl-C.", flush=True)

        serve.serve(project, deployments, args.limit, on_ready)
    return 0


def warn(text: str) -> None:
    print(text, file=sys.stderr)


def silences(project: "config.Project") -> Iterator[str]:
    """Trouble that nobody would hear of, which is better learnt now than from a missed date."""
    for name, dataset in project.datasets.items():
        if not any(channel.route for channel in channels_of(project, dataset)):
            yield f"{name}: no route under notify: takes its alerts, so nobody is told."
