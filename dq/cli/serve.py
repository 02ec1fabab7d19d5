"""`dq serve`: every dataset's deployments and schedules, on a local server if none is set."""

import argparse
from collections.abc import Iterator
from datetime import timedelta

from dq import config
from dq.cli.output import warn
from dq.config.kinds import duration
from dq.core.errors import ConfigError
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


def run(args: argparse.Namespace) -> int:
    if min(args.limit, args.port) < 1 or args.watch_every < timedelta(seconds=1):
        raise ConfigError("--limit, --port and --watch-every must be at least 1")
    project = config.load(args.config)
    project.require_routes()

    from dq.flows import links, serve

    deployments = serve.deployments(project, args.watch_every)
    with serve.hosting(project, args.host, args.port, args.report_port, warn) as urls:
        for gap in silences(project):
            warn(gap)

        def on_ready(paused: list[str]) -> None:
            if paused:
                warn(f"Still paused, until you resume them in the UI: {', '.join(paused)}.")
            print(f"Serving {', '.join(deployment.name for deployment in deployments)}.")
            print(f"Status: {links.status_url(project.path)}")
            print(f"Report: {urls['report']}")
            print(f"Open {urls['ui']}/deployments. Stop with Ctrl-C.", flush=True)

        serve.serve(project, deployments, args.limit, on_ready)
    return 0


def silences(project: "config.Project") -> Iterator[str]:
    """Trouble that nobody would hear of, which is better learnt now than from a missed date."""
    for name, dataset in project.datasets.items():
        if not any(channel.route for channel in channels_of(dataset)):
            yield f"{name}: no route under notify: takes its alerts, so nobody is told."
