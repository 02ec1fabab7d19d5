# A run whose worker was killed stays Running for ever. This marks it Crashed, which sets off
# the crash-alert deployment in prefect.yaml:  prefect automation create --from-file automations.yaml
name: dq-crash-silent-runs
description: Marks a dq run as crashed once it has missed three heartbeats.
trigger:
  type: event
  posture: Proactive
  match: {prefect.resource.id: prefect.flow-run.*}
  match_related: {prefect.resource.id: prefect.tag.dq}
  for_each: [prefect.resource.id]
  after: [prefect.flow-run.heartbeat]
  expect: [prefect.flow-run.*] # Another heartbeat, or any final state, whatever its name.
  threshold: 1
  within: 90 # Three times PREFECT_FLOWS_HEARTBEAT_FREQUENCY.
actions:
  - type: change-flow-run-state
    state: CRASHED
    message: its worker stopped sending heartbeats
