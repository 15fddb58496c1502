# Prometheus's alerting rules. operations.md in the manual says what to do about each.
groups:
  - name: notestream
    rules:
      - alert: NotestreamAgentDown
        expr: up{job="notestream"} == 0 or notestream_healthy == 0 or absent(up{job="notestream"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "notestream{{ with $labels.instance }} at {{ . }}{{ end }} is down or stuck"

      # A retry that gets somewhere counts as working, so one failure in five minutes keeps the alert alive,
      # until a success ends it.
      - alert: NotestreamSourceFailing
        expr: |
          max without (phase) (max_over_time(notestream_source_phase{phase="failing"}[5m])) == 1
          unless time() - notestream_source_last_success_timestamp_seconds < 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} keeps failing"

      # A long run that advances is not stale, and a failing source has its own alert.
      - alert: NotestreamSourceStale
        expr: |
          time() - notestream_source_last_success_timestamp_seconds > 3600
          unless ignoring (phase) max_over_time(notestream_source_phase{phase=~"paused|failing"}[5m]) == 1
          unless changes(notestream_source_progress_ratio[15m]) > 0
          unless ignoring (operation) increase(notestream_source_events_total[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} has had no successful poll for over an hour"

      # A source that is being read is in no danger, however short its purge interval.
      - alert: NotestreamStubsSoonPurged
        expr: |
          notestream_source_stubs_purged_timestamp_seconds - time() < 7 * 86400
          and time() - notestream_source_last_success_timestamp_seconds > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Unread deletion stubs of {{ $labels.source }} may be purged within a week"

      - alert: NotestreamTargetFailing
        expr: |
          max without (phase) (max_over_time(notestream_target_phase{phase="failing"}[5m])) == 1
          unless time() - notestream_target_last_success_timestamp_seconds < 300
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The target {{ $labels.target }} of {{ $labels.source }} keeps failing"

      - alert: NotestreamLagGrowing
        expr: notestream_target_lag_records > 1000 and delta(notestream_target_lag_records[10m]) >= 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The target {{ $labels.target }} of {{ $labels.source }} is behind and not catching up"

      - alert: NotestreamDeadLetters
        expr: notestream_target_dead_letters > 0
        labels: {severity: warning}
        annotations:
          summary: "The target {{ $labels.target }} of {{ $labels.source }} has dead letters"

      - alert: NotestreamConfigurationProblem
        expr: notestream_problems > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "notestream at {{ $labels.instance }} refused a reload or cannot follow a file"
