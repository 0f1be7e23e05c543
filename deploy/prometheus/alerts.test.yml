# promtool test rules alerts.test.yml
# Member a has the trouble. Member b is well, or has too little of it.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - { series: 'latchd_raft_role{job="latchd",instance="a",role="leader"}', values: 1 1 0x20 }
      - { series: 'latchd_raft_role{job="latchd",instance="b",role="leader"}', values: 0x22 }
      - { series: 'up{job="latchd-all-down",instance="c"}', values: 1 1 0x20 }
      - { series: 'latchd_raft_role{job="latchd-all-down",instance="c",role="leader"}', values: 1 1 stale }
    alert_rule_test:
      - { alertname: LatchdNoLeader, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdNoLeader
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, job: latchd }
            exp_annotations: { summary: "latchd has no leader, and grants nothing." }
          - exp_labels: { severity: critical, job: latchd-all-down }
            exp_annotations: { summary: "latchd-all-down has no leader, and grants nothing." }
  - interval: 1m
    input_series:
      - { series: 'up{job="latchd",instance="a"}', values: 1 1 0x20 }
      - { series: 'up{job="latchd",instance="b"}', values: 1x22 }
    alert_rule_test:
      - { alertname: LatchdMemberDown, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdMemberDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: latchd, instance: a }
            exp_annotations: { summary: "a does not answer." }
  - interval: 1m
    input_series:
      - { series: 'latchd_ready{job="latchd",instance="a"}', values: 1 1 0x20 }
      - { series: 'latchd_ready{job="latchd",instance="b"}', values: 1x8 0 1x12 }
    alert_rule_test:
      - { alertname: LatchdMemberNotReady, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdMemberNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: latchd, instance: a }
            exp_annotations: { summary: "a runs, and does not serve." }
  - interval: 1m
    input_series:
      - { series: 'latchd_raft_elections_total{job="latchd",instance="a"}', values: 0+1x20 }
      - { series: 'latchd_raft_elections_total{job="latchd",instance="b"}', values: 0+1x20 }
      - { series: 'latchd_raft_elections_total{job="latchd-calm",instance="c"}', values: 1 2 3 4x20 }
    alert_rule_test:
      - { alertname: LatchdFrequentElections, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdFrequentElections
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: latchd }
            exp_annotations: { summary: "latchd keeps changing its leader." }
  - interval: 1m
    input_series:
      - { series: 'latchd_raft_lag_entries{job="latchd",instance="a"}', values: 0+20000x20 }
      - { series: 'latchd_raft_lag_entries{job="latchd",instance="b"}', values: 0x7 50000x2 0x10 }
    alert_rule_test:
      - { alertname: LatchdMemberBehind, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdMemberBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: latchd, instance: a }
            exp_annotations: { summary: "a is far behind, or leads a member that is." }
  - interval: 1m
    input_series:
      - { series: 'latchd_fsync_duration_seconds_bucket{job="latchd",instance="a",le="0.1"}', values: 0+0x30 }
      - { series: 'latchd_fsync_duration_seconds_bucket{job="latchd",instance="a",le="1"}', values: 0+60x30 }
      - { series: 'latchd_fsync_duration_seconds_bucket{job="latchd",instance="a",le="+Inf"}', values: 0+60x30 }
      - { series: 'latchd_fsync_duration_seconds_bucket{job="latchd",instance="b",le="0.1"}', values: 0+60x30 }
      - { series: 'latchd_fsync_duration_seconds_bucket{job="latchd",instance="b",le="1"}', values: 0+60x30 }
      - { series: 'latchd_fsync_duration_seconds_bucket{job="latchd",instance="b",le="+Inf"}', values: 0+60x30 }
    alert_rule_test:
      - { alertname: LatchdSlowDisk, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdSlowDisk
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: latchd, instance: a }
            exp_annotations: { summary: "a takes over 100 ms to sync its log." }
  - interval: 1m
    input_series:
      - { series: 'latchd_raft_commit_duration_seconds_bucket{job="latchd",instance="a",le="0.25"}', values: 0+0x30 }
      - { series: 'latchd_raft_commit_duration_seconds_bucket{job="latchd",instance="a",le="1"}', values: 0+60x30 }
      - { series: 'latchd_raft_commit_duration_seconds_bucket{job="latchd",instance="a",le="+Inf"}', values: 0+60x30 }
      - { series: 'latchd_raft_commit_duration_seconds_bucket{job="latchd",instance="b",le="0.25"}', values: 0+60x30 }
      - { series: 'latchd_raft_commit_duration_seconds_bucket{job="latchd",instance="b",le="1"}', values: 0+60x30 }
      - { series: 'latchd_raft_commit_duration_seconds_bucket{job="latchd",instance="b",le="+Inf"}', values: 0+60x30 }
    alert_rule_test:
      - { alertname: LatchdSlowWrites, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdSlowWrites
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: latchd, instance: a }
            exp_annotations: { summary: "Writes through a take over 250 ms." }
  - interval: 1m
    input_series:
      - { series: 'latchd_disk_full{job="latchd",instance="a"}', values: 0 0 1x20 }
      - { series: 'latchd_disk_full{job="latchd",instance="b"}', values: 0x22 }
    alert_rule_test:
      - { alertname: LatchdDiskFull, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdDiskFull
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, job: latchd, instance: a }
            exp_annotations: { summary: "a has no room for its log." }
  - interval: 1m
    input_series:
      - { series: 'latchd_tree_bytes{job="latchd",instance="a"}', values: 79+1x20 }
      - { series: 'latchd_tree_bytes{job="latchd",instance="b"}', values: 79x20 }
      - { series: 'latchd_tree_limit_bytes{job="latchd",instance="a"}', values: 100x20 }
      - { series: 'latchd_tree_limit_bytes{job="latchd",instance="b"}', values: 100x20 }
    alert_rule_test:
      - { alertname: LatchdTreeNearlyFull, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdTreeNearlyFull
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: latchd, instance: a }
            exp_annotations: { summary: "The tree on a is past 80% of its limit." }
  - interval: 1m
    input_series:
      - { series: 'latchd_session_expiries_total{job="latchd",instance="a"}', values: 0+2x20 }
      - { series: 'latchd_session_expiries_total{job="latchd",instance="b"}', values: 0+2x20 }
      - { series: 'latchd_session_expiries_total{job="latchd-calm",instance="c"}', values: 0+1x20 }
    alert_rule_test:
      - { alertname: LatchdSessionsExpiring, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdSessionsExpiring
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: latchd }
            exp_annotations: { summary: "Clients of latchd keep losing their sessions." }
  - interval: 1m
    input_series:
      - { series: 'latchd_connections_refused_total{job="latchd",instance="a",reason="limit"}', values: 0 0+5x20 }
      - { series: 'latchd_connections_refused_total{job="latchd",instance="b",reason="limit"}', values: 3x20 }
      - { series: 'latchd_connections_refused_total{job="latchd",instance="a",reason="tls"}', values: 0+5x20 }
      - { series: 'latchd_connections_refused_total{job="latchd",instance="b",reason="tls"}', values: 0+5x20 }
    alert_rule_test:
      - { alertname: LatchdConnectionsRefused, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdConnectionsRefused
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: latchd, instance: a, reason: limit }
            exp_annotations: { summary: "a is refusing connections past a limit." }
  - interval: 1m
    input_series:
      - { series: 'latchd_failed_logins_total{job="latchd",instance="a"}', values: 0+5x20 }
      - { series: 'latchd_failed_logins_total{job="latchd",instance="b"}', values: 0+1x20 }
    alert_rule_test:
      - { alertname: LatchdFailedLogins, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdFailedLogins
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: latchd, instance: a }
            exp_annotations: { summary: "Logins keep failing on a." }
  - interval: 1m
    input_series:
      - { series: 'latchd_state_divergence{job="latchd",instance="a"}', values: 0 0 2 2 }
    alert_rule_test:
      - { alertname: LatchdStateDiffers, eval_time: 1m, exp_alerts: [] }
      - alertname: LatchdStateDiffers
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: latchd, instance: a }
            exp_annotations: { summary: "The state of a differs from another member's." }
