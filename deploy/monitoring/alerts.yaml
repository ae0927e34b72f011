# Prometheus alert rules for Ballast. Test them with: promtool test rules alerts.test.yaml
groups:
  - name: ballast-process
    rules:
      - alert: BallastDown
        expr: up{job=~".*ballast.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          description: Check the process, and that Prometheus reaches listen.management.

      - alert: BallastRestarting
        expr: |
          changes(process_start_time_seconds[15m]) >= 3
          and on (job, instance) ballast_build_info
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."
          description: Read its last log lines, and check its memory limit.

      - alert: BallastEventLoopStalled
        expr: ballast_event_loop_delay_seconds > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} stalls for more than half a second at a time."
          description: It is short of CPU. Add nodes or workers, or raise its CPU limit.

      - alert: BallastClockWrong
        expr: |
          abs(ballast_gateway_clock_offset_seconds) > 30
          or max by (job, instance) (abs(ballast_shard_clock_offset_seconds)) > 30
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The clock of {{ $labels.instance }} is wrong.
          description: It differs from identity's or the database's, so tokens are refused or last too long. Run NTP on every machine.

      - alert: BallastTracesLost
        expr: sum by (job) (rate(ballast_tracing_spans_total{result!="exported"}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Traces do not reach the collector.
          description: Check the collector, or lower tracing.sampleRatio. Requests are not affected.

  - name: ballast-gateway
    rules:
      - alert: BallastRouteFailing
        expr: |
          sum by (job, route) (rate(ballast_gateway_requests_total{status=~"5.."}[5m]))
            / sum by (job, route) (rate(ballast_gateway_requests_total[5m])) > 0.05
          and sum by (job, route) (rate(ballast_gateway_requests_total{status=~"5.."}[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: More than 5% of the requests to {{ $labels.route }} fail.
          description: ballast_gateway_refusals_total gives the reason. Without one, the service itself answers 5xx.

      - alert: BallastUpstreamDown
        expr: |
          max by (job, upstream) (ballast_gateway_upstream_breaker_state) == 2
          or min by (job, upstream) (ballast_gateway_upstream_healthy) == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The upstream {{ $labels.upstream }} is down.
          description: Its breaker is open, or its health check fails. The route's other upstreams take its requests.

      - alert: BallastGatewayShedding
        expr: sum by (job, instance) (rate(ballast_gateway_refusals_total{reason="overloaded"}[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} sheds load."
          description: Add gateways or workers, or raise gateway.maxInFlight.

      - alert: BallastRevocationsStalled
        expr: |
          max by (job, instance) (ballast_gateway_feed_age_seconds) > 30
          or max by (job, instance) (ballast_gateway_feed_connected) == 0
          or max by (job, instance) (ballast_gateway_shards_unavailable) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not hear of revocations."
          description: It serves on what it last heard. Check identity and its database, and consider "ballast battery on".

      - alert: BallastStateUnsaved
        expr: ballast_gateway_state_saved == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot write its state file."
          description: After a restart in an outage it would refuse every user. Check that dataDir is writable and has room.

      - alert: BallastBatteryOn
        expr: max by (job) (ballast_gateway_battery_on) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The battery is on, so expired tokens may pass.
          description: Run "ballast battery off" once identity is back.

      - alert: BallastRedisDown
        expr: ballast_gateway_redis_connected == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis."
          description: Each process counts the rate limits alone until it is back.

  - name: ballast-identity
    rules:
      - alert: BallastDatabaseDown
        expr: min by (job, shard) (ballast_shard_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A node cannot read the database {{ $labels.shard }}.
          description: Logins of its realms get 503 there. "ballast status" tells more.

      - alert: BallastDatabaseFull
        expr: max by (job, shard) (max_over_time(ballast_shard_writes_failing{cause="disk_full"}[2m])) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The disk of the database {{ $labels.shard }} is full.
          description: Logins and revocations fail. Make room; nothing needs a restart.

      - alert: BallastDatabaseUnwritable
        expr: max by (job, shard, cause) (ballast_shard_writes_failing{cause!="disk_full"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The database {{ $labels.shard }} takes no writes ({{ $labels.cause }}).
          description: Logins and revocations fail. Check whether it is read-only, its locks, and any synchronous standby.

      - alert: BallastIdentityErrors
        expr: sum by (job, route) (rate(ballast_identity_requests_total{status="500"}[5m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Requests to {{ $labels.route }} end in an internal error.
          description: The console lists the errors, each with a stack.

      - alert: BallastLoginsUnavailable
        expr: |
          sum by (job) (rate(ballast_logins_total{result="unavailable"}[5m]))
            / sum by (job) (rate(ballast_logins_total[5m])) > 0.05
          and sum by (job) (rate(ballast_logins_total{result="unavailable"}[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: More than 5% of logins cannot be decided.
          description: A tenant's server, the database or the hashing queue is down or full.

      - alert: BallastLoginFailuresHigh
        expr: |
          sum by (job) (rate(ballast_logins_total{result="failure"}[5m]))
            / sum by (job) (rate(ballast_logins_total[5m])) > 0.5
          and sum by (job) (rate(ballast_logins_total{result="failure"}[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Most logins are refused.
          description: Someone may be guessing passwords. The audit log has the realms and addresses.

      - alert: BallastJobsLate
        expr: max by (job, shard) (ballast_jobs_wait_seconds) > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Jobs in {{ $labels.shard }} wait for more than ten minutes.
          description: Mail, webhooks and logout notices may be late. Look for a server that they wait for.

      - alert: BallastJobsDied
        expr: |
          max by (job, shard) (ballast_jobs_dead)
            > min by (job, shard) (min_over_time(ballast_jobs_dead[1h]))
        labels: { severity: warning }
        annotations:
          summary: A job in {{ $labels.shard }} was given up on in the last hour.
          description: The console lists dead jobs with their errors, and retries them.

  - name: ballast-tenants
    rules:
      - alert: BallastTenantServerDown
        expr: |
          min by (job, realm, purpose) (
            max by (job, realm, purpose, endpoint) (ballast_outbound_breaker_state)
          ) == 2
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Every server of {{ $labels.realm }} for {{ $labels.purpose }} is failing.
          description: ballast_outbound_calls_total tells how. Other realms are not affected.

      - alert: BallastTenantQueueFull
        expr: |
          sum by (job, realm, purpose) (
            rate(ballast_outbound_calls_total{outcome=~"queue_full|queue_timeout"}[2m])
          ) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Calls of {{ $labels.realm }} for {{ $labels.purpose }} find no place in its queue.
          description: Its server is slow, or maxConcurrent is too low for it.

      - alert: BallastOutboundBudgetLow
        expr: |
          sum by (job, instance) (ballast_outbound_budget{state="used"})
            / sum by (job, instance) (ballast_outbound_budget) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has used 80% of its budget for calls."
          description: Raise its open-file limit, or add nodes.

  - name: ballast-sites
    rules:
      - alert: BallastSiteNotServing
        expr: min by (job, shard) (ballast_site_serving) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: This site takes no logins for {{ $labels.shard }}.
          description: It is catching up, or partition.strategy stops it. Run "ballast sites status".

      - alert: BallastSiteOutOfTouch
        expr: min by (job, shard, site) (ballast_site_in_touch) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: This site is out of touch with {{ $labels.site }}.
          description: Revocations do not cross until it is back. Run "ballast sites status".

      - alert: BallastSiteLinkSlow
        expr: |
          max by (job, shard, site) (ballast_site_lag_seconds) > 30
          or min by (job, shard, site) (ballast_site_link_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The link from {{ $labels.site }} is down or behind.
          description: Its changes come late, or by way of another site.

      - alert: BallastSiteRecordsSetAside
        expr: max by (job, shard, site) (ballast_site_set_aside) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Records from {{ $labels.site }} could not be merged.
          description: '"ballast sites status" lists them, each with its reason.'
