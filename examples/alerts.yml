# Prometheus rules for a fleet, with one job per fleet. Thresholds are starting points.
groups:
  - name: otstream
    rules:
      - alert: OtstreamRecordsLost
        expr: increase(otstream_offsets_lost_total[15m]) > 0 or (otstream_offsets_lost_total > 0 unless otstream_offsets_lost_total offset 15m)
        labels: {severity: critical}
        annotations: {summary: Retention deleted source messages before they were mapped.}
      - alert: OtstreamFallingBehind
        expr: sum by (job) (otstream_lag_messages) > 1000 and sum by (job) (deriv(otstream_lag_messages[10m])) >= 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: The backlog is not shrinking. See /readyz for a reason.}
      - alert: OtstreamPartitionsStalled
        expr: max by (job) (otstream_partitions_stalled) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Messages wait in partitions that no worker maps. The log names them.}
      - alert: OtstreamDeadLetters
        expr: sum by (job, cause) (rate(otstream_dead_letters_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Input keeps going to the dead topic. Its otstream-error header says why.}
      - alert: OtstreamNotRefitting
        expr: sum by (job) (increase(otstream_rows_learned_total[15m])) > 0 and sum by (job) (increase(otstream_refits_total[15m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Rows are learned and no worker refits.}
      - alert: OtstreamSolverFailing
        expr: increase(otstream_solver_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: Splits or refits end in errors. The log has them.}
      - alert: OtstreamFeatureStuck
        expr: otstream_feature_stuck == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.feature }} has stopped varying. Check its sensor."}
      - alert: OtstreamAbruptChange
        expr: increase(otstream_abrupt_changes_total[15m]) > 0
        labels: {severity: info}
        annotations: {summary: The source changed abruptly. The map follows it; check that it is no fault.}
      - alert: OtstreamRowsMovedFar
        expr: otstream_moved > 3 or otstream_outside_ratio > 0.5
        for: 1h
        labels: {severity: warning}
        annotations: {summary: The source is far from the training data. Consider recalibrating or retraining.}
      - alert: OtstreamPinForgotten
        expr: max by (job) (otstream_model_pinned) == 1
        for: 1d
        labels: {severity: info}
        annotations: {summary: A pin has kept the fleet from following drift for a day.}
