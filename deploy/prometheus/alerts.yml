# docs/operations.md says what to do for each alert.
groups:
  - name: latchd
    rules:
      - alert: LatchdNoLeader
        expr: max by (job) (latchd_raft_role{role="leader"} or 0 * up{job=~"latchd.*"}) == 0
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.job }} has no leader, and grants nothing." }
      - alert: LatchdMemberDown
        expr: up{job=~"latchd.*"} == 0
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} does not answer." }
      - alert: LatchdMemberNotReady
        expr: latchd_ready == 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} runs, and does not serve." }
      - alert: LatchdFrequentElections
        expr: max by (job) (increase(latchd_raft_elections_total[15m])) > 5
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.job }} keeps changing its leader." }
      - alert: LatchdMemberBehind
        expr: latchd_raft_lag_entries > 10000
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} is far behind, or leads a member that is." }
      - alert: LatchdSlowDisk
        expr: histogram_quantile(0.99, rate(latchd_fsync_duration_seconds_bucket[5m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} takes over 100 ms to sync its log." }
      - alert: LatchdSlowWrites
        expr: histogram_quantile(0.99, rate(latchd_raft_commit_duration_seconds_bucket[5m])) > 0.25
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Writes through {{ $labels.instance }} take over 250 ms." }
      - alert: LatchdDiskFull
        expr: latchd_disk_full == 1
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} has no room for its log." }
      - alert: LatchdTreeNearlyFull
        expr: latchd_tree_bytes / latchd_tree_limit_bytes > 0.8
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The tree on {{ $labels.instance }} is past 80% of its limit." }
      - alert: LatchdSessionsExpiring
        expr: sum by (job) (increase(latchd_session_expiries_total[5m])) > 10
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Clients of {{ $labels.job }} keep losing their sessions." }
      - alert: LatchdConnectionsRefused
        expr: increase(latchd_connections_refused_total{reason="limit"}[5m]) > 0
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} is refusing connections past a limit." }
      - alert: LatchdStateDiffers
        expr: latchd_state_divergence > 0
        labels: { severity: critical }
        annotations: { summary: "The state of {{ $labels.instance }} differs from another member's." }
      - alert: LatchdFailedLogins
        expr: increase(latchd_failed_logins_total[5m]) > 10
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Logins keep failing on {{ $labels.instance }}." }
