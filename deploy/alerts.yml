# Prometheus rules. docs/operations.md has the steps for each alert, under its name.
groups:
  - name: stream-topcat
    rules:
      - alert: TopcatDown
        expr: absent(topcat_ready == 1)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No replica is ready, so no offer is being classified.
          runbook: docs/operations.md#topcatdown

      - alert: TopcatReplicaNotReady
        expr: topcat_ready == 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} has not been ready for 15 minutes."
          runbook: docs/operations.md#topcatreplicanotready

      - alert: TopcatOffersBehind
        expr: sum(topcat_offer_lag) > 900 * sum(rate(topcat_offers_total[5m]))
        for: 15m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanize }} offers are waiting, which is more than 15 minutes of work."
          runbook: docs/operations.md#topcatoffersbehind

      - alert: TopcatPartitionPaused
        expr: sum(max_over_time(topcat_partitions{state="paused"}[5m])) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: A partition keeps pausing, so its offers are waiting.
          runbook: docs/operations.md#topcatpartitionpaused

      - alert: TopcatLearnerStalled
        expr: topcat_learner_stalled == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot read the next label, so editors' work has no effect."
          runbook: docs/operations.md#topcatlearnerstalled

      - alert: TopcatMisconfigured
        expr: max(topcat_misconfigured) > 0
        for: 15m
        labels: {severity: page}
        annotations:
          summary: Replicas disagree, or a topic's settings put answers or labels at risk.
          runbook: docs/operations.md#topcatmisconfigured

      - alert: TopcatDeskBehind
        expr: topcat_desk_stuck == 1 or topcat_desk_kafka_reachable == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: The desk is not following the topics, so editors see old tasks or cannot save.
          runbook: docs/operations.md#topcatdeskbehind

      - alert: TopcatLabelsBehind
        expr: topcat_label_lag > 1000 and topcat_learner_stalled == 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanize }} labels behind."
          runbook: docs/operations.md#topcatlabelsbehind

      - alert: TopcatDeadLetters
        expr: sum(rate(topcat_dead_letters_total[30m])) / sum(rate(topcat_offers_total[30m])) > 0.01
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value | humanizePercentage }} of records are being rejected."
          runbook: docs/operations.md#topcatdeadletters

      - alert: TopcatLabelsRefused
        # A replica that is not ready is replaying old refusals.
        expr: >-
          max(increase(topcat_labels_total{outcome="refused"}[30m])
          and ignoring (outcome) min_over_time(topcat_ready[30m]) == 1) > 10
        labels: {severity: ticket}
        annotations:
          summary: Labels are being refused, so someone's work has no effect.
          runbook: docs/operations.md#topcatlabelsrefused

      - alert: TopcatPrecisionLow
        # Two standard errors below the target, so that a few unlucky audits wake nobody.
        expr: >-
          min(topcat_audited_precision < topcat_target_precision
          - 2 * sqrt(topcat_target_precision * (1 - topcat_target_precision) / topcat_audits)
          and topcat_audits >= 100 and topcat_auto_enabled == 1)
        for: 15m
        labels: {severity: page}
        annotations:
          summary: "Audits find only {{ $value | humanizePercentage }} of automatic answers right."
          runbook: docs/operations.md#topcatprecisionlow

      - alert: TopcatRefuted
        expr: max by (kind) (topcat_standings{level="refuted"}) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Audits have refuted a {{ $labels.kind }} ({{ $value }} in all), whose offers now go to review."
          runbook: docs/operations.md#topcatrefuted

      - record: topcat:review_share:1h
        expr: sum(rate(topcat_predictions_total{status="review"}[1h])) / sum(rate(topcat_predictions_total[1h]))

      - alert: TopcatReviewShareHigh
        expr: topcat:review_share:1h > topcat:review_share:1h offset 1d + 0.2 and on () min(topcat_auto_enabled) == 1
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value | humanizePercentage }} of offers go to review, 20 points more than yesterday."
          runbook: docs/operations.md#topcatreviewsharehigh

      - alert: TopcatAutoOff
        expr: min(topcat_auto_enabled) == 0
        for: 4h
        labels: {severity: ticket}
        annotations:
          summary: Automatic answers have been switched off for four hours.
          runbook: docs/operations.md#topcatautooff

      - alert: TopcatUnstable
        expr: >-
          max(increase(topcat_rebalances_total[15m])) > 10
          or max(increase(topcat_transactions_total{outcome="aborted"}[15m])) > 10
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Replicas keep rebalancing or aborting transactions, and so redo work.
          runbook: docs/operations.md#topcatunstable
