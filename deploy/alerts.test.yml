# promtool test rules deploy/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy replica raises nothing, even with a few unlucky audits
    interval: 1m
    input_series:
      - {series: topcat_ready, values: 1x60}
      - {series: topcat_offer_lag, values: 500x60}
      - {series: 'topcat_offers_total{outcome="new"}', values: 0+6000x60}
      - {series: topcat_dead_letters_total, values: 0+6x60}
      - {series: topcat_auto_enabled, values: 1x60}
      - {series: topcat_target_precision, values: 0.95x60}
      - {series: topcat_audited_precision, values: 0.92x60}
      - {series: topcat_audits, values: 100x60}
      - {series: 'topcat_standings{kind="store", level="probation"}', values: 3x60}
      - {series: 'topcat_standings{kind="store", level="refuted"}', values: 0x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1h, exp_samples: []}

  - name: every fault raises its alert
    interval: 1m
    input_series:
      - {series: 'topcat_ready{instance="a"}', values: 0x60}
      - {series: topcat_offer_lag, values: 500000x60}
      - {series: 'topcat_offers_total{outcome="new"}', values: 0+6000x60}
      - {series: topcat_dead_letters_total, values: 0+600x60}
      - {series: 'topcat_partitions{state="paused"}', values: 1x60}
      - {series: 'topcat_learner_stalled{instance="a"}', values: 1x60}
      - {series: 'topcat_learner_stalled{instance="b"}', values: 0x60}
      - {series: 'topcat_label_lag{instance="b"}', values: 5000x60}
      - {series: topcat_rebalances_total, values: 0+2x60}
      - {series: topcat_misconfigured, values: 1x60}
      - {series: topcat_auto_enabled, values: 1x60}
      - {series: topcat_target_precision, values: 0.95x60}
      - {series: topcat_audited_precision, values: 0.92x60}
      - {series: topcat_audits, values: 1000x60}
      - {series: 'topcat_standings{kind="store", level="refuted"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="TopcatDown"}', value: 1}
          - {labels: '{alertname="TopcatReplicaNotReady"}', value: 1}
          - {labels: '{alertname="TopcatOffersBehind"}', value: 1}
          - {labels: '{alertname="TopcatPartitionPaused"}', value: 1}
          - {labels: '{alertname="TopcatLearnerStalled"}', value: 1}
          - {labels: '{alertname="TopcatLabelsBehind"}', value: 1}
          - {labels: '{alertname="TopcatDeadLetters"}', value: 1}
          - {labels: '{alertname="TopcatPrecisionLow"}', value: 1}
          - {labels: '{alertname="TopcatRefuted"}', value: 1}
          - {labels: '{alertname="TopcatUnstable"}', value: 1}
          - {labels: '{alertname="TopcatMisconfigured"}', value: 1}

  - name: a stuck desk raises its alert
    interval: 1m
    input_series:
      - {series: topcat_ready, values: 1x10}
      - {series: topcat_desk_stuck, values: 1x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TopcatDeskBehind"}', value: 1}

  - name: slow changes raise their alerts
    interval: 5m
    input_series:
      - {series: topcat_ready, values: 1x400}
      - {series: 'topcat_labels_total{outcome="refused"}', values: 0+5x400}
      - {series: 'topcat_predictions_total{status="auto"}', values: 0+90x400}
      - {series: 'topcat_predictions_total{status="review"}', values: 0+10x299 3000+90x100}
      - {series: topcat_auto_enabled, values: 1x339 0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 28h
        exp_samples:
          - {labels: '{alertname="TopcatLabelsRefused"}', value: 1}
          - {labels: '{alertname="TopcatReviewShareHigh"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 33h
        exp_samples:
          - {labels: '{alertname="TopcatLabelsRefused"}', value: 1}
          - {labels: '{alertname="TopcatAutoOff"}', value: 1}
