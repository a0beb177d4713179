# Run with: promtool test rules examples/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a step of 2.5 names its sensor, and steady or constantly corrected ones stay quiet
    interval: 1m
    input_series:
      - {series: 'otstream_feature_shift{job="gas", instance="a", feature="s0"}', values: 0x30 -2.5x60}
      - {series: 'otstream_feature_shift{job="gas", instance="b", feature="s0"}', values: 0x30 -2.5x60}
      - {series: 'otstream_feature_shift{job="gas", instance="a", feature="s1"}', values: -0.09x9 0.09x9 -0.09x30 0.09x40}
      - {series: 'otstream_feature_shift{job="gas", instance="a", feature="s2"}', values: _x5 40x85}
      # One odd scrape is no change.
      - {series: 'otstream_feature_shift{job="gas", instance="a", feature="s3"}', values: 0x20 9 0x70}
      # Averaged over 16 sensors, the step is too small for the alert on all of them.
      - {series: 'otstream_moved{job="gas", instance="a"}', values: 0x30 0.63x60}
    alert_rule_test:
      - {alertname: OtstreamFeatureShiftChanged, eval_time: 30m, exp_alerts: []}
      - alertname: OtstreamFeatureShiftChanged
        eval_time: 35m
        exp_alerts: &s0_changed_by_a_step
          - exp_labels: {job: gas, feature: s0, severity: warning}
            exp_annotations: {summary: The correction of s0 has changed by 2.5 standard deviations. Check its sensor.}
      - {alertname: OtstreamFeatureShiftChanged, eval_time: 90m, exp_alerts: *s0_changed_by_a_step}
      - {alertname: OtstreamRowsMovedFar, eval_time: 90m, exp_alerts: []}

  - name: a step counts from a large constant correction, and across a change of worker
    interval: 1m
    input_series:
      - {series: 'otstream_feature_shift{job="gas", instance="a", feature="s0"}', values: 2.5x30 stale}
      - {series: 'otstream_feature_shift{job="gas", instance="b", feature="s0"}', values: _x32 0x30}
    alert_rule_test:
      - {alertname: OtstreamFeatureShiftChanged, eval_time: 40m, exp_alerts: *s0_changed_by_a_step}

  - name: a ramp of 5 over 100 minutes is named before it passes 2.5
    interval: 1m
    input_series:
      - {series: 'otstream_feature_shift{job="gas", feature="s7"}', values: 0+0.05x100}
    alert_rule_test:
      - {alertname: OtstreamFeatureShiftChanged, eval_time: 20m, exp_alerts: []}
      - alertname: OtstreamFeatureShiftChanged
        eval_time: 42m
        exp_alerts:
          - exp_labels: {job: gas, feature: s7, severity: warning}
            exp_annotations: {summary: The correction of s7 has changed by 2.0 standard deviations. Check its sensor.}

  - name: a ramp of 5 over two weeks is named after one
    interval: 4m
    input_series:
      - {series: 'otstream_feature_shift{job="gas", feature="s0"}', values: 0+0.001x2600}
    alert_rule_test:
      - {alertname: OtstreamFeatureShiftChanged, eval_time: 6d, exp_alerts: []}
      - {alertname: OtstreamFeatureShiftChanged, eval_time: 7d1h, exp_alerts: *s0_changed_by_a_step}

  - name: the learner's findings fire while they last
    interval: 1m
    input_series:
      - {series: 'otstream_feature_moved{job="gas", instance="a", feature="s4"}', values: _x10 -2.5x20 stale}
      - {series: 'otstream_feature_marker_ratio{job="gas", instance="a", feature="s5"}', values: _x10 0.12x20 stale}
      - {series: 'otstream_change_ambiguous{job="gas", instance="a"}', values: 0x9 1x20 0x60}
      - {series: 'otstream_map_held{job="gas", instance="a"}', values: 0x9 1x80}
      - {series: 'otstream_map_set_aside{job="gas", instance="a"}', values: 0x9 1x80}
    alert_rule_test:
      - {alertname: OtstreamFeatureMoved, eval_time: 9m, exp_alerts: []}
      - alertname: OtstreamFeatureMoved
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: gas, feature: s4, severity: warning}
            exp_annotations: {summary: s4 has moved by -2.5 standard deviations against the other features. Check its sensor.}
      - {alertname: OtstreamFeatureMoved, eval_time: 32m, exp_alerts: []}
      - alertname: OtstreamFeatureSendsMarker
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: gas, feature: s5, severity: warning}
            exp_annotations: {summary: "s5 repeats a far-off value in 12% of rows. The log has the value; if it is an error code, declare it with --missing-value."}
      - {alertname: OtstreamFeatureSendsMarker, eval_time: 32m, exp_alerts: []}
      - {alertname: OtstreamChangeAmbiguous, eval_time: 9m, exp_alerts: []}
      - alertname: OtstreamChangeAmbiguous
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: gas, severity: warning}
            exp_annotations: {summary: The source has changed in a way that fits both a real event and a drift of the sensors. Find out which.}
      - {alertname: OtstreamChangeAmbiguous, eval_time: 32m, exp_alerts: []}
      - {alertname: OtstreamMapSetAside, eval_time: 20m, exp_alerts: []}
      - alertname: OtstreamMapSetAside
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: gas, severity: warning}
            exp_annotations: {summary: Labelled rows show that the shared map does harm. It is set aside; check the labels or retrain.}
      - {alertname: OtstreamMapHeld, eval_time: 60m, exp_alerts: []}
      - alertname: OtstreamMapHeld
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: gas, severity: info}
            exp_annotations: {summary: The map has been held for an hour through what looks like a real event.}

  - name: with keys, an ambiguous change counts once it has lasted
    interval: 1m
    input_series:
      - {series: 'otstream_change_ambiguous{job="gas", instance="a"}', values: 0 1 0 1 0 1x15}
      - {series: 'otstream_keys_awake{job="gas", instance="a"}', values: 20x20}
    alert_rule_test:
      - {alertname: OtstreamChangeAmbiguous, eval_time: 5m, exp_alerts: []}
      - alertname: OtstreamChangeAmbiguous
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: gas, severity: warning}
            exp_annotations: {summary: The source has changed in a way that fits both a real event and a drift of the sensors. Find out which.}

  - name: keys that are refused for long raise an alert, and a short spell does not
    interval: 1m
    input_series:
      - {series: 'otstream_key_rows_refused_total{job="gas", instance="a"}', values: 0x5 100x30 200+100x30}
    alert_rule_test:
      - {alertname: OtstreamKeysRefused, eval_time: 25m, exp_alerts: []}
      - alertname: OtstreamKeysRefused
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: gas, severity: warning}
            exp_annotations: {summary: 'Some keys keep getting the shared map. Raise keys.max or keys.max_bytes, add a worker, or check that by names a device.'}

  - name: a map does harm if the fleet's labelled rows say so, and not one worker's few
    interval: 1m
    input_series:
      - {series: 'otstream_scored_rows{job="harmed", instance="a"}', values: 512x30}
      - {series: 'otstream_accuracy{job="harmed", instance="a", stage="before"}', values: 0.8x30}
      - {series: 'otstream_accuracy{job="harmed", instance="a", stage="after"}', values: 0.7x30}
      - {series: 'otstream_scored_rows{job="helped", instance="a"}', values: 500x30}
      - {series: 'otstream_accuracy{job="helped", instance="a", stage="before"}', values: 0.8x30}
      - {series: 'otstream_accuracy{job="helped", instance="a", stage="after"}', values: 0.85x30}
      - {series: 'otstream_scored_rows{job="helped", instance="b"}', values: 4x30}
      - {series: 'otstream_accuracy{job="helped", instance="b", stage="before"}', values: 1x30}
      - {series: 'otstream_accuracy{job="helped", instance="b", stage="after"}', values: 0.25x30}
      - {series: 'otstream_scored_rows{job="number", instance="a"}', values: 200x30}
      - {series: 'otstream_rmse{job="number", instance="a", stage="before"}', values: 4x30}
      - {series: 'otstream_rmse{job="number", instance="a", stage="after"}', values: 5x30}
      - {series: 'otstream_scored_rows{job="few", instance="a"}', values: 20x30}
      - {series: 'otstream_rmse{job="few", instance="a", stage="before"}', values: 4x30}
      - {series: 'otstream_rmse{job="few", instance="a", stage="after"}', values: 9x30}
    alert_rule_test:
      - {alertname: OtstreamMapDoesHarm, eval_time: 10m, exp_alerts: []}
      - alertname: OtstreamMapDoesHarm
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: harmed, severity: critical}
            exp_annotations: &harm {summary: Labelled rows are predicted worse mapped than unmapped. Look for a forgotten pin or wrong labels.}
          - exp_labels: {job: number, severity: critical}
            exp_annotations: *harm

  - name: a few labels without a row are quiet, and most are not
    interval: 1m
    input_series:
      - {series: 'otstream_late_labels{job="gas", instance="a", state="joined"}', values: 0+10x60 600x90}
      - {series: 'otstream_late_labels{job="gas", instance="a", state="unmatched"}', values: 0+1x60 60+11x90}
    alert_rule_test:
      - {alertname: OtstreamLabelsUnmatched, eval_time: 60m, exp_alerts: []}
      - alertname: OtstreamLabelsUnmatched
        eval_time: 120m
        exp_alerts:
          - exp_labels: {job: gas, severity: warning}
            exp_annotations: {summary: Most late labels find no row. Check their ids and labels.window.}

  - name: a worker that stops answering or is not ready is named, and one that was scaled away is not
    interval: 1m
    input_series:
      - {series: 'up{job="gas", instance="frozen"}', values: 1x9 0x30}
      - {series: 'otstream_ready{job="gas", instance="frozen"}', values: 1x9 stale}
      - {series: 'up{job="gas", instance="scaled-away"}', values: 1x9 stale}
      - {series: 'otstream_ready{job="gas", instance="scaled-away"}', values: 1x9 stale}
      - {series: 'otstream_ready{job="gas", instance="last"}', values: 1x4 0 1x3 0x15 stale}
      - {series: 'up{job="database", instance="other"}', values: 0x40}
    alert_rule_test:
      - {alertname: OtstreamWorkerNotReady, eval_time: 12m, exp_alerts: []}
      - alertname: OtstreamWorkerAbsent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gas, instance: frozen, severity: warning}
            exp_annotations: {summary: Worker frozen does not answer. See whether it has crashed or is frozen.}
      - alertname: OtstreamWorkerNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gas, instance: last, severity: critical}
            exp_annotations: {summary: Worker last cannot map. Its /readyz says why.}
      - {alertname: OtstreamFleetAbsent, eval_time: 20m, exp_alerts: []}
      - alertname: OtstreamFleetAbsent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: gas, severity: critical}
            exp_annotations: {summary: No worker of the fleet answers. Run otstream status.}
