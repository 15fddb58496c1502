# For `promtool test rules`. Each case has a series that must raise the alert, and near misses that must not.
rule_files: [../../deploy/monitoring/alerts.yml]
tests:
  - name: an agent is down or stuck, and another only restarts
    interval: 1m
    input_series:
      - {series: 'up{job="notestream", instance="down"}', values: 0x10}
      - {series: 'up{job="notestream", instance="restarts"}', values: 1x7 0 0 0}
      - {series: 'up{job="other", instance="other"}', values: 0x10}
      - {series: 'notestream_healthy{job="notestream", instance="stuck"}', values: 0x10}
    alert_rule_test:
      - alertname: NotestreamAgentDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: notestream, instance: down}
            exp_annotations: {summary: notestream at down is down or stuck}
          - exp_labels: {severity: critical, job: notestream, instance: stuck}
            exp_annotations: {summary: notestream at stuck is down or stuck}

  - name: no agent is found
    alert_rule_test:
      - alertname: NotestreamAgentDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: notestream}
            exp_annotations: {summary: notestream is down or stuck}

  - name: failures count across retries, and not after a success
    interval: 1m
    input_series:
      - {series: 'notestream_source_phase{source="crm", phase="failing"}', values: 1 1 0 1 1 0 1 1 0 1 1 0 0}
      - {series: 'notestream_source_phase{source="mended", phase="failing"}', values: 1x10 0 0}
      - {series: 'notestream_source_last_success_timestamp_seconds{source="mended"}', values: _x11 660 720}
      - {series: 'notestream_target_phase{source="crm", target="a", phase="failing"}', values: 1 1 0 1x9}
      - {series: 'notestream_target_phase{source="crm", target="b", phase="failing"}', values: 1x10 0 0}
      - series: 'notestream_target_last_success_timestamp_seconds{source="crm", target="b"}'
        values: _x11 660 720
    alert_rule_test:
      - {alertname: NotestreamSourceFailing, eval_time: 9m}
      - alertname: NotestreamSourceFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, source: crm}
            exp_annotations: {summary: The source crm keeps failing}
      - alertname: NotestreamTargetFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, source: crm, target: a}
            exp_annotations: {summary: The target a of crm keeps failing}

  - name: a hung source is stale, unlike one that is polled, paused, compared or loaded
    interval: 1m
    input_series:
      - {series: 'notestream_source_last_success_timestamp_seconds{source="hung"}', values: 0x90}
      - {series: 'notestream_source_progress_ratio{source="hung"}', values: 0.5x90}
      - {series: 'notestream_source_phase{source="hung", phase="paused"}', values: 0x90}
      - {series: 'notestream_source_last_success_timestamp_seconds{source="polled"}', values: 0+60x90}
      - {series: 'notestream_source_last_success_timestamp_seconds{source="paused"}', values: 0x90}
      - {series: 'notestream_source_phase{source="paused", phase="paused"}', values: 1x90}
      - {series: 'notestream_source_last_success_timestamp_seconds{source="compared"}', values: 0x90}
      - {series: 'notestream_source_progress_ratio{source="compared"}', values: 0+0.01x90}
      - {series: 'notestream_source_last_success_timestamp_seconds{source="loaded"}', values: 0x90}
      - {series: 'notestream_source_events_total{source="loaded", operation="created"}', values: 0+100x90}
      - {series: 'notestream_source_stubs_purged_timestamp_seconds{source="hung"}', values: 7776000x90}
      - {series: 'notestream_source_stubs_purged_timestamp_seconds{source="polled"}', values: 86400+60x90}
      - {series: 'notestream_source_stubs_purged_timestamp_seconds{source="paused"}', values: 86400x90}
    alert_rule_test:
      - alertname: NotestreamSourceStale
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning, source: hung}
            exp_annotations: {summary: The source hung has had no successful poll for over an hour}
      - alertname: NotestreamStubsSoonPurged
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning, source: paused}
            exp_annotations: {summary: Unread deletion stubs of paused may be purged within a week}

  - name: lag that is large and does not shrink, dead letters and problems
    interval: 1m
    input_series:
      - {series: 'notestream_target_lag_records{source="crm", target="slow"}', values: 2000+500x45}
      - {series: 'notestream_target_lag_records{source="crm", target="gaining"}', values: 900000-500x45}
      - {series: 'notestream_target_lag_records{source="crm", target="busy"}', values: 20x45}
      - {series: 'notestream_target_dead_letters{source="crm", target="slow"}', values: 0x44 1}
      - {series: 'notestream_target_dead_letters{source="crm", target="busy"}', values: 0x45}
      - {series: 'notestream_problems{instance="a"}', values: 1x45}
      - {series: 'notestream_problems{instance="mended"}', values: 1x43 0 0}
    alert_rule_test:
      - alertname: NotestreamLagGrowing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, source: crm, target: slow}
            exp_annotations: {summary: The target slow of crm is behind and not catching up}
      - alertname: NotestreamDeadLetters
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, source: crm, target: slow}
            exp_annotations: {summary: The target slow of crm has dead letters}
      - alertname: NotestreamConfigurationProblem
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: notestream at a refused a reload or cannot follow a file}
