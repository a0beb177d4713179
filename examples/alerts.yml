# Prometheus rules for a fleet, with one job per fleet. Thresholds are starting points.
groups:
  - name: otstream
    rules:
      # Prometheus still lists the worker, so one that was scaled away does not count.
      - alert: OtstreamWorkerAbsent
        expr: up == 0 and on (job, instance) last_over_time(otstream_ready[1d])
        for: 2m
        labels: {severity: warning}
        annotations: {summary: 'Worker {{ $labels.instance }} does not answer. See whether it has crashed or is frozen.'}
      - alert: OtstreamFleetAbsent
        expr: group by (job) (last_over_time(otstream_ready[1d])) unless group by (job) (otstream_ready)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No worker of the fleet answers. Run otstream status.}
      - alert: OtstreamWorkerNotReady
        expr: otstream_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: 'Worker {{ $labels.instance }} cannot map. Its /readyz says why.'}
      - alert: OtstreamRecordsLost
        expr: increase(otstream_offsets_lost_total[15m]) > 0 or (otstream_offsets_lost_total > 0 unless otstream_offsets_lost_total offset 15m)
        labels: {severity: critical}
        annotations: {summary: Retention deleted source messages before they were mapped.}
      - alert: OtstreamFallingBehind
        expr: sum by (job) (otstream_lag_messages) > 1000 and sum by (job) (deriv(otstream_lag_messages[10m])) >= 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: The backlog is not shrinking. Run otstream status.}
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
      - alert: OtstreamKeysRefused
        expr: sum by (job) (rate(otstream_key_rows_refused_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: 'Some keys keep getting the shared map. Raise keys.max or keys.max_bytes, add a worker, or check that by names a device.'}
      # Each worker's figure counts by its rows.
      - record: job_stage:otstream_accuracy:avg
        expr: sum by (job, stage) (otstream_accuracy * ignoring (stage) group_left otstream_scored_rows) / on (job) group_left sum by (job) (otstream_scored_rows)
      - record: job_stage:otstream_rmse:avg
        expr: sqrt(sum by (job, stage) (otstream_rmse ^ 2 * ignoring (stage) group_left otstream_scored_rows) / on (job) group_left sum by (job) (otstream_scored_rows))
      - alert: OtstreamMapDoesHarm
        expr: >
          (job_stage:otstream_accuracy:avg{stage="before"} - on (job) job_stage:otstream_accuracy:avg{stage="after"} > 0.05
          or job_stage:otstream_rmse:avg{stage="after"} / on (job) job_stage:otstream_rmse:avg{stage="before"} > 1.2)
          and on (job) sum by (job) (otstream_scored_rows) >= 100
        for: 15m
        labels: {severity: critical}
        annotations: {summary: Labelled rows are predicted worse mapped than unmapped. Look for a forgotten pin or wrong labels.}
      # Every worker exports the counts of the whole fleet.
      - record: job_state:otstream_late_labels:max
        expr: max by (job, state) (otstream_late_labels)
      - alert: OtstreamLabelsUnmatched
        expr: >
          delta(job_state:otstream_late_labels:max{state="unmatched"}[1h]) > on (job) clamp_min(delta(job_state:otstream_late_labels:max{state="joined"}[1h]), 0)
        labels: {severity: warning}
        annotations: {summary: Most late labels find no row. Check their ids and labels.window.}
      # The median passes over an odd scrape, and the average outlives a worker.
      - record: job_feature:otstream_feature_shift:avg
        expr: avg by (job, feature) (quantile_over_time(0.5, otstream_feature_shift[5m]))
      # A fleet may correct a sensor by much from its first row, so it is the change that counts: within a day, or since last week.
      - alert: OtstreamFeatureShiftChanged
        expr: >
          max_over_time(job_feature:otstream_feature_shift:avg[1d]) - min_over_time(job_feature:otstream_feature_shift:avg[1d]) > 1.5
          or abs(job_feature:otstream_feature_shift:avg - job_feature:otstream_feature_shift:avg offset 1w) > 1.5
        labels: {severity: warning}
        annotations: {summary: 'The correction of {{ $labels.feature }} has changed by {{ printf "%.1f" $value }} standard deviations. Check its sensor.'}
      - alert: OtstreamFeatureMoved
        expr: max by (job, feature) (otstream_feature_moved)
        labels: {severity: warning}
        annotations: {summary: '{{ $labels.feature }} has moved by {{ printf "%.1f" $value }} standard deviations against the other features. Check its sensor.'}
      - alert: OtstreamFeatureSendsMarker
        expr: max by (job, feature) (otstream_feature_marker_ratio) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.feature }} repeats a far-off value in {{ humanizePercentage $value }} of rows. The log has the value; if it is an error code, declare it with --missing-value."}
      # Devices that send in turn change the mix of rows too, but briefly, so with keys it must last.
      - alert: OtstreamChangeAmbiguous
        expr: max by (job) (otstream_change_ambiguous) == 1 unless (sum by (job) (otstream_keys_awake) > 0 and min by (job) (min_over_time(otstream_change_ambiguous[5m])) == 0)
        labels: {severity: warning}
        annotations: {summary: The source has changed in a way that fits both a real event and a drift of the sensors. Find out which.}
      - alert: OtstreamMapHeld
        expr: max by (job) (otstream_map_held) == 1
        for: 1h
        labels: {severity: info}
        annotations: {summary: The map has been held for an hour through what looks like a real event.}
      - alert: OtstreamMapSetAside
        expr: max by (job) (otstream_map_set_aside) == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Labelled rows show that the shared map does harm. It is set aside; check the labels or retrain.}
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
