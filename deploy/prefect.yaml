# Deployments for a work pool named dq. Copy the first six for each dataset, then, from the
# folder that holds dq.yaml:  prefect deploy --all --prefect-file prefect.yaml
name: dq-gate

# The flows come from the installed package, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $DQ_PROJECT }}"

deployments:
  - name: orders-run
    entrypoint: dq.flows.gate.run
    parameters: {dataset: orders}
    tags: [dq, orders, run]
    concurrency_limit: 1
    schedules:
      - {cron: "0 6 * * *", timezone: UTC} # The same as the dataset's schedule in dq.yaml.
    work_pool: {name: dq}

  - name: orders-reprocess
    entrypoint: dq.flows.gate.reprocess
    parameters: {dataset: orders}
    tags: [dq, orders, reprocess]
    work_pool: {name: dq}

  - name: orders-repair
    entrypoint: dq.flows.repair.repair
    parameters: {dataset: orders}
    tags: [dq, orders, repair]
    work_pool: {name: dq}

  - name: orders-waive
    entrypoint: dq.flows.upkeep.waive
    parameters: {dataset: orders}
    tags: [dq, orders, waive]
    work_pool: {name: dq}

  - name: orders-retract
    entrypoint: dq.flows.upkeep.retract
    parameters: {dataset: orders}
    tags: [dq, orders, retract]
    work_pool: {name: dq}

  - name: orders-maintain
    entrypoint: dq.flows.upkeep.maintain
    parameters: {dataset: orders}
    tags: [dq, orders, maintain]
    schedules:
      - {cron: "30 3 * * *", timezone: UTC}
    work_pool: {name: dq}

  - name: watchdog
    entrypoint: dq.flows.watchdog.watch
    tags: [dq-watchdog]
    schedules:
      - cron: "*/5 * * * *" # An interval would start afresh with each restart of a worker.
    work_pool: {name: dq}

  # Its trigger becomes the automation that alerts on crashed runs, through dq.yaml's routes.
  - name: crash-alert
    entrypoint: dq.flows.watchdog.crash_alert
    tags: [dq-watchdog]
    work_pool: {name: dq}
    triggers:
      - name: dq-alert-on-crashed-runs
        expect: [prefect.flow-run.Crashed]
        match_related: {prefect.resource.id: prefect.tag.dq}
        parameters:
          # As a bare template, Prefect would try to write the UUID as JSON, and fail.
          run_id: {__prefect_kind: jinja, template: "{{ flow_run.id }}"}
