# Each alert fires on its fault, and stays quiet on something close to it.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: BallastDown fires
    interval: 1m
    input_series:
      - series: up{job="ballast", instance="a"}
        values: 0x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastDown
        exp_alerts:
          - exp_labels: { severity: critical, job: ballast, instance: a }
            exp_annotations:
              summary: a cannot be scraped.
              description: Check the process, and that Prometheus reaches listen.management.
  - name: BallastDown stays quiet
    interval: 1m
    input_series:
      - series: up{job="ballast", instance="a"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastDown, exp_alerts: [] }

  - name: BallastRestarting fires
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="ballast", instance="a"}
        values: 0+60x30
      - series: ballast_build_info{job="ballast", instance="a"}
        values: 1x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastRestarting
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, instance: a }
            exp_annotations:
              summary: a keeps restarting.
              description: Read its last log lines, and check its memory limit.
  - name: BallastRestarting stays quiet
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="ballast", instance="a"}
        values: 0x10 600x20
      - series: ballast_build_info{job="ballast", instance="a"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastRestarting, exp_alerts: [] }

  - name: BallastEventLoopStalled fires
    interval: 1m
    input_series:
      - series: ballast_event_loop_delay_seconds{job="ballast", instance="a"}
        values: 0.8x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastEventLoopStalled
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, instance: a }
            exp_annotations:
              summary: a stalls for more than half a second at a time.
              description: It is short of CPU. Add nodes or workers, or raise its CPU limit.
  - name: BallastEventLoopStalled stays quiet
    interval: 1m
    input_series:
      - series: ballast_event_loop_delay_seconds{job="ballast", instance="a"}
        values: 0.01x10 2 0.01x20
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastEventLoopStalled, exp_alerts: [] }

  - name: BallastClockWrong fires for a gateway that is behind
    interval: 1m
    input_series:
      - series: ballast_gateway_clock_offset_seconds{job="ballast", instance="a"}
        values: -120x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastClockWrong
        exp_alerts:
          - exp_labels: { severity: critical, job: ballast, instance: a }
            exp_annotations:
              summary: The clock of a is wrong.
              description: It differs from identity's or the database's, so tokens are refused or last too long. Run NTP on every machine.
  - name: BallastClockWrong fires for a gateway that is ahead
    interval: 1m
    input_series:
      - series: ballast_gateway_clock_offset_seconds{job="ballast", instance="a"}
        values: 120x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastClockWrong
        exp_alerts:
          - exp_labels: { severity: critical, job: ballast, instance: a }
            exp_annotations:
              summary: The clock of a is wrong.
              description: It differs from identity's or the database's, so tokens are refused or last too long. Run NTP on every machine.
  - name: BallastClockWrong fires for identity
    interval: 1m
    input_series:
      - series: ballast_shard_clock_offset_seconds{job="ballast", instance="a", shard="main"}
        values: 120x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastClockWrong
        exp_alerts:
          - exp_labels: { severity: critical, job: ballast, instance: a }
            exp_annotations:
              summary: The clock of a is wrong.
              description: It differs from identity's or the database's, so tokens are refused or last too long. Run NTP on every machine.
  - name: BallastClockWrong stays quiet
    interval: 1m
    input_series:
      - series: ballast_gateway_clock_offset_seconds{job="ballast", instance="a"}
        values: 2x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastClockWrong, exp_alerts: [] }

  - name: BallastTracesLost fires
    interval: 1m
    input_series:
      - series: ballast_tracing_spans_total{job="ballast", instance="a", result="failed"}
        values: 0+60x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastTracesLost
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast }
            exp_annotations:
              summary: Traces do not reach the collector.
              description: Check the collector, or lower tracing.sampleRatio. Requests are not affected.
  - name: BallastTracesLost stays quiet
    interval: 1m
    input_series:
      - series: ballast_tracing_spans_total{job="ballast", instance="a", result="exported"}
        values: 0+60x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastTracesLost, exp_alerts: [] }

  - name: BallastRouteFailing fires
    interval: 1m
    input_series:
      - series: ballast_gateway_requests_total{job="ballast", instance="a", route="/orders", status="200"}
        values: 0+900x30
      - series: ballast_gateway_requests_total{job="ballast", instance="a", route="/orders", status="502"}
        values: 0+100x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastRouteFailing
        exp_alerts:
          - exp_labels: { severity: critical, job: ballast, route: /orders }
            exp_annotations:
              summary: More than 5% of the requests to /orders fail.
              description: ballast_gateway_refusals_total gives the reason. Without one, the service itself answers 5xx.
  - name: BallastRouteFailing stays quiet
    interval: 1m
    input_series:
      - series: ballast_gateway_requests_total{job="ballast", instance="a", route="/orders", status="200"}
        values: 0+9x30
      - series: ballast_gateway_requests_total{job="ballast", instance="a", route="/orders", status="502"}
        values: 0+1x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastRouteFailing, exp_alerts: [] }

  - name: BallastUpstreamDown fires
    interval: 1m
    input_series:
      - series: ballast_gateway_upstream_breaker_state{job="ballast", instance="a", upstream="http://orders:3000"}
        values: 1x30
      - series: ballast_gateway_upstream_healthy{job="ballast", instance="a", upstream="http://orders:3000"}
        values: 0x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastUpstreamDown
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, upstream: "http://orders:3000" }
            exp_annotations:
              summary: The upstream http://orders:3000 is down.
              description: Its breaker is open, or its health check fails. The route's other upstreams take its requests.
  - name: BallastUpstreamDown stays quiet
    interval: 1m
    input_series:
      - series: ballast_gateway_upstream_breaker_state{job="ballast", instance="a", upstream="http://orders:3000"}
        values: 1x30
      - series: ballast_gateway_upstream_healthy{job="ballast", instance="a", upstream="http://orders:3000"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastUpstreamDown, exp_alerts: [] }

  - name: BallastGatewayShedding fires
    interval: 1m
    input_series:
      - series: ballast_gateway_refusals_total{job="ballast", instance="a", reason="overloaded"}
        values: 0+60x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastGatewayShedding
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, instance: a }
            exp_annotations:
              summary: a sheds load.
              description: Add gateways or workers, or raise gateway.maxInFlight.
  - name: BallastGatewayShedding stays quiet
    interval: 1m
    input_series:
      - series: ballast_gateway_refusals_total{job="ballast", instance="a", reason="signed_out"}
        values: 0+60x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastGatewayShedding, exp_alerts: [] }

  - name: BallastRevocationsStalled fires
    interval: 1m
    input_series:
      - series: ballast_gateway_feed_age_seconds{job="ballast", instance="a"}
        values: 0+60x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastRevocationsStalled
        exp_alerts:
          - exp_labels: { severity: critical, job: ballast, instance: a }
            exp_annotations:
              summary: a does not hear of revocations.
              description: It serves on what it last heard. Check identity and its database, and consider "ballast battery on".
  - name: BallastRevocationsStalled stays quiet
    interval: 1m
    input_series:
      - series: ballast_gateway_feed_age_seconds{job="ballast", instance="a"}
        values: 2x30
      - series: ballast_gateway_feed_connected{job="ballast", instance="a"}
        values: 1x30
      - series: ballast_gateway_shards_unavailable{job="ballast", instance="a"}
        values: 0x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastRevocationsStalled, exp_alerts: [] }

  - name: BallastStateUnsaved fires
    interval: 1m
    input_series:
      - series: ballast_gateway_state_saved{job="ballast", instance="a"}
        values: 0x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastStateUnsaved
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, instance: a }
            exp_annotations:
              summary: a cannot write its state file.
              description: After a restart in an outage it would refuse every user. Check that dataDir is writable and has room.
  - name: BallastStateUnsaved stays quiet
    interval: 1m
    input_series:
      - series: ballast_gateway_state_saved{job="ballast", instance="a"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastStateUnsaved, exp_alerts: [] }

  - name: BallastBatteryOn fires
    interval: 1m
    input_series:
      - series: ballast_gateway_battery_on{job="ballast", instance="a"}
        values: 1x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastBatteryOn
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast }
            exp_annotations:
              summary: The battery is on, so expired tokens may pass.
              description: Run "ballast battery off" once identity is back.
  - name: BallastBatteryOn stays quiet
    interval: 1m
    input_series:
      - series: ballast_gateway_battery_on{job="ballast", instance="a"}
        values: 0x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastBatteryOn, exp_alerts: [] }

  - name: BallastRedisDown fires
    interval: 1m
    input_series:
      - series: ballast_gateway_redis_connected{job="ballast", instance="a"}
        values: 0x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastRedisDown
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, instance: a }
            exp_annotations:
              summary: a cannot reach Redis.
              description: Each process counts the rate limits alone until it is back.
  - name: BallastRedisDown stays quiet
    interval: 1m
    input_series:
      - series: ballast_gateway_redis_connected{job="ballast", instance="a"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastRedisDown, exp_alerts: [] }

  - name: BallastDatabaseDown fires
    interval: 1m
    input_series:
      - series: ballast_shard_up{job="ballast", instance="a", shard="main"}
        values: 0x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastDatabaseDown
        exp_alerts:
          - exp_labels: { severity: critical, job: ballast, shard: main }
            exp_annotations:
              summary: A node cannot read the database main.
              description: Logins of its realms get 503 there. "ballast status" tells more.
  - name: BallastDatabaseDown stays quiet
    interval: 1m
    input_series:
      - series: ballast_shard_up{job="ballast", instance="a", shard="main"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastDatabaseDown, exp_alerts: [] }

  - name: BallastDatabaseFull fires
    interval: 1m
    input_series:
      - series: ballast_shard_writes_failing{job="ballast", shard="main", cause="disk_full"}
        values: 1x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastDatabaseFull
        exp_alerts:
          - exp_labels: { severity: critical, job: ballast, shard: main }
            exp_annotations:
              summary: The disk of the database main is full.
              description: Logins and revocations fail. Make room; nothing needs a restart.
  - name: BallastDatabaseFull stays quiet
    interval: 1m
    input_series:
      - series: ballast_shard_writes_failing{job="ballast", shard="main", cause="disk_full"}
        values: 0x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastDatabaseFull, exp_alerts: [] }

  - name: BallastDatabaseUnwritable fires
    interval: 1m
    input_series:
      - series: ballast_shard_writes_failing{job="ballast", shard="main", cause="read_only"}
        values: 1x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastDatabaseUnwritable
        exp_alerts:
          - exp_labels: { severity: critical, job: ballast, shard: main, cause: read_only }
            exp_annotations:
              summary: The database main takes no writes (read_only).
              description: Logins and revocations fail. Check whether it is read-only, its locks, and any synchronous standby.
  - name: BallastDatabaseUnwritable stays quiet
    interval: 1m
    input_series:
      - series: ballast_shard_writes_failing{job="ballast", shard="main", cause="read_only"}
        values: 0x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastDatabaseUnwritable, exp_alerts: [] }

  - name: BallastIdentityErrors fires
    interval: 1m
    input_series:
      - series: ballast_identity_requests_total{job="ballast", instance="a", route="/link/renew", status="500"}
        values: 0+1x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastIdentityErrors
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, route: /link/renew }
            exp_annotations:
              summary: Requests to /link/renew end in an internal error.
              description: The console lists the errors, each with a stack.
  - name: BallastIdentityErrors stays quiet
    interval: 1m
    input_series:
      - series: ballast_identity_requests_total{job="ballast", instance="a", route="/link/renew", status="503"}
        values: 0+60x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastIdentityErrors, exp_alerts: [] }

  - name: BallastLoginsUnavailable fires
    interval: 1m
    input_series:
      - series: ballast_logins_total{job="ballast", instance="a", result="success"}
        values: 0+900x30
      - series: ballast_logins_total{job="ballast", instance="a", result="unavailable"}
        values: 0+100x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastLoginsUnavailable
        exp_alerts:
          - exp_labels: { severity: critical, job: ballast }
            exp_annotations:
              summary: More than 5% of logins cannot be decided.
              description: A tenant's server, the database or the hashing queue is down or full.
  - name: BallastLoginsUnavailable stays quiet
    interval: 1m
    input_series:
      - series: ballast_logins_total{job="ballast", instance="a", result="success"}
        values: 0+990x30
      - series: ballast_logins_total{job="ballast", instance="a", result="unavailable"}
        values: 0+10x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastLoginsUnavailable, exp_alerts: [] }

  - name: BallastLoginFailuresHigh fires
    interval: 1m
    input_series:
      - series: ballast_logins_total{job="ballast", instance="a", result="success"}
        values: 0+100x30
      - series: ballast_logins_total{job="ballast", instance="a", result="failure"}
        values: 0+900x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastLoginFailuresHigh
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast }
            exp_annotations:
              summary: Most logins are refused.
              description: Someone may be guessing passwords. The audit log has the realms and addresses.
  - name: BallastLoginFailuresHigh stays quiet
    interval: 1m
    input_series:
      - series: ballast_logins_total{job="ballast", instance="a", result="success"}
        values: 0+900x30
      - series: ballast_logins_total{job="ballast", instance="a", result="failure"}
        values: 0+100x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastLoginFailuresHigh, exp_alerts: [] }

  - name: BallastJobsLate fires
    interval: 1m
    input_series:
      - series: ballast_jobs_wait_seconds{job="ballast", instance="a", shard="main"}
        values: 0+60x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastJobsLate
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, shard: main }
            exp_annotations:
              summary: Jobs in main wait for more than ten minutes.
              description: Mail, webhooks and logout notices may be late. Look for a server that they wait for.
  - name: BallastJobsLate stays quiet
    interval: 1m
    input_series:
      - series: ballast_jobs_wait_seconds{job="ballast", instance="a", shard="main"}
        values: 5x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastJobsLate, exp_alerts: [] }

  - name: BallastJobsDied fires
    interval: 1m
    input_series:
      - series: ballast_jobs_dead{job="ballast", instance="a", shard="main"}
        values: 3x10 4x20
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastJobsDied
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, shard: main }
            exp_annotations:
              summary: A job in main was given up on in the last hour.
              description: The console lists dead jobs with their errors, and retries them.
  - name: BallastJobsDied stays quiet
    interval: 1m
    input_series:
      - series: ballast_jobs_dead{job="ballast", instance="a", shard="main"}
        values: 3x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastJobsDied, exp_alerts: [] }

  - name: BallastTenantServerDown fires
    interval: 1m
    input_series:
      - series: ballast_outbound_breaker_state{job="ballast", instance="a", realm="globex", purpose="passwords", endpoint="one"}
        values: 2x30
      - series: ballast_outbound_breaker_state{job="ballast", instance="a", realm="globex", purpose="passwords", endpoint="two"}
        values: 2x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastTenantServerDown
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, realm: globex, purpose: passwords }
            exp_annotations:
              summary: Every server of globex for passwords is failing.
              description: ballast_outbound_calls_total tells how. Other realms are not affected.
  - name: BallastTenantServerDown stays quiet
    interval: 1m
    input_series:
      - series: ballast_outbound_breaker_state{job="ballast", instance="a", realm="globex", purpose="passwords", endpoint="one"}
        values: 2x30
      - series: ballast_outbound_breaker_state{job="ballast", instance="a", realm="globex", purpose="passwords", endpoint="two"}
        values: 0x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastTenantServerDown, exp_alerts: [] }

  - name: BallastTenantQueueFull fires
    interval: 1m
    input_series:
      - series: ballast_outbound_calls_total{job="ballast", instance="a", realm="globex", purpose="passwords", outcome="queue_full"}
        values: 0+60x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastTenantQueueFull
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, realm: globex, purpose: passwords }
            exp_annotations:
              summary: Calls of globex for passwords find no place in its queue.
              description: Its server is slow, or maxConcurrent is too low for it.
  - name: BallastTenantQueueFull stays quiet
    interval: 1m
    input_series:
      - series: ballast_outbound_calls_total{job="ballast", instance="a", realm="globex", purpose="passwords", outcome="rejected"}
        values: 0+60x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastTenantQueueFull, exp_alerts: [] }

  - name: BallastOutboundBudgetLow fires
    interval: 1m
    input_series:
      - series: ballast_outbound_budget{job="ballast", instance="a", state="used"}
        values: 90x30
      - series: ballast_outbound_budget{job="ballast", instance="a", state="free"}
        values: 10x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastOutboundBudgetLow
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, instance: a }
            exp_annotations:
              summary: a has used 80% of its budget for calls.
              description: Raise its open-file limit, or add nodes.
  - name: BallastOutboundBudgetLow stays quiet
    interval: 1m
    input_series:
      - series: ballast_outbound_budget{job="ballast", instance="a", state="used"}
        values: 50x30
      - series: ballast_outbound_budget{job="ballast", instance="a", state="free"}
        values: 50x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastOutboundBudgetLow, exp_alerts: [] }

  - name: BallastSiteNotServing fires
    interval: 1m
    input_series:
      - series: ballast_site_serving{job="ballast", instance="a", shard="main"}
        values: 0x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastSiteNotServing
        exp_alerts:
          - exp_labels: { severity: critical, job: ballast, shard: main }
            exp_annotations:
              summary: This site takes no logins for main.
              description: It is catching up, or partition.strategy stops it. Run "ballast sites status".
  - name: BallastSiteNotServing stays quiet
    interval: 1m
    input_series:
      - series: ballast_site_serving{job="ballast", instance="a", shard="main"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastSiteNotServing, exp_alerts: [] }

  - name: BallastSiteOutOfTouch fires
    interval: 1m
    input_series:
      - series: ballast_site_in_touch{job="ballast", instance="a", shard="main", site="azure"}
        values: 0x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastSiteOutOfTouch
        exp_alerts:
          - exp_labels: { severity: critical, job: ballast, shard: main, site: azure }
            exp_annotations:
              summary: This site is out of touch with azure.
              description: Revocations do not cross until it is back. Run "ballast sites status".
  - name: BallastSiteOutOfTouch stays quiet
    interval: 1m
    input_series:
      - series: ballast_site_in_touch{job="ballast", instance="a", shard="main", site="azure"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastSiteOutOfTouch, exp_alerts: [] }

  - name: BallastSiteLinkSlow fires
    interval: 1m
    input_series:
      - series: ballast_site_lag_seconds{job="ballast", instance="a", shard="main", site="azure"}
        values: 45x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastSiteLinkSlow
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, shard: main, site: azure }
            exp_annotations:
              summary: The link from azure is down or behind.
              description: Its changes come late, or by way of another site.
  - name: BallastSiteLinkSlow stays quiet
    interval: 1m
    input_series:
      - series: ballast_site_lag_seconds{job="ballast", instance="a", shard="main", site="azure"}
        values: 1x30
      - series: ballast_site_link_up{job="ballast", instance="a", shard="main", site="azure"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastSiteLinkSlow, exp_alerts: [] }

  - name: BallastSiteRecordsSetAside fires
    interval: 1m
    input_series:
      - series: ballast_site_set_aside{job="ballast", instance="a", shard="main", site="azure"}
        values: 2x30
    alert_rule_test:
      - eval_time: 20m
        alertname: BallastSiteRecordsSetAside
        exp_alerts:
          - exp_labels: { severity: warning, job: ballast, shard: main, site: azure }
            exp_annotations:
              summary: Records from azure could not be merged.
              description: '"ballast sites status" lists them, each with its reason.'
  - name: BallastSiteRecordsSetAside stays quiet
    interval: 1m
    input_series:
      - series: ballast_site_set_aside{job="ballast", instance="a", shard="main", site="azure"}
        values: 0x30
    alert_rule_test:
      - { eval_time: 20m, alertname: BallastSiteRecordsSetAside, exp_alerts: [] }
