#!/bin/sh
# Registers the work pool, deployments and automations, then works. Safe to run again.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
cd "$DQ_PROJECT"
# automations.yaml takes three missed heartbeats for a crash.
export PREFECT_FLOWS_HEARTBEAT_FREQUENCY=30

deployments=prefect.yaml
[ -f "$deployments" ] || deployments=$here/prefect.yaml

prefect work-pool create dq --type process --overwrite
prefect --no-prompt deploy --all --prefect-file "$deployments"
prefect automation inspect dq-crash-silent-runs >/dev/null 2>&1 ||
    prefect automation create --from-file "$here/automations.yaml"
exec prefect worker start --pool dq
