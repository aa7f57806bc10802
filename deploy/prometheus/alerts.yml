# Every worker reports the same backlog and attention figures for the whole fleet, hence `max` and never `sum`.
groups:
  - name: oncepaid
    rules:
      - alert: OncepaidNoIngest
        expr: absent(oncepaid_webhooks_total)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No ingest is running. Stripe retries live events for three days.
          action: Start oncepaid-ingest, then run `oncepaid reconcile` rather than wait for the retries.

      - alert: OncepaidNoWorker
        expr: absent(oncepaid_backlog_jobs)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No worker is running, so nothing is fulfilled.
          action: Start oncepaid-worker. It picks up every stored job by itself.

      - alert: OncepaidCannotStoreWebhooks
        expr: sum(increase(oncepaid_webhooks_total{outcome="unavailable"}[2m])) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Ingest is answering 503, because Postgres is away or too slow.
          action: Run `oncepaid doctor`.

      # Some rejections are only strangers knocking; rejections with no acceptance are a wrong secret or clock.
      - alert: OncepaidRejectsEveryWebhook
        expr: |
          sum(increase(oncepaid_webhooks_total{outcome="rejected"}[1h])) >= 3
          and sum(increase(oncepaid_webhooks_total{outcome=~"new|repeat"}[1h])) == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Ingest has rejected every delivery for an hour.
          action: Its log names the likely cause. Compare STRIPE_WEBHOOK_SECRET with the endpoint's.

      - alert: OncepaidSlowAnswers
        expr: histogram_quantile(0.99, sum by (le) (rate(oncepaid_webhook_answer_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: One delivery in a hundred takes over a second to answer.
          action: Look at Postgres's commit time.

      - alert: OncepaidPaymentsLate
        expr: max by (lane) (oncepaid_backlog_age_seconds{lane=~"buyer|sessions|invoices|subscriptions|payments|events"}) > 300
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "A job in lane {{ $labels.lane }} has waited {{ $value | humanizeDuration }}."
          action: Run `oncepaid status`.

      - alert: OncepaidDeliveriesLate
        expr: max by (lane) (oncepaid_backlog_age_seconds{lane=~"effect:.+"}) > 900
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "A delivery in lane {{ $labels.lane }} has waited {{ $value | humanizeDuration }}."
          action: Run `oncepaid status`, and check the receiver.

      - alert: OncepaidJobsFailing
        expr: sum by (lane) (increase(oncepaid_jobs_total{outcome="retry"}[15m])) > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "Jobs in lane {{ $labels.lane }} keep failing."
          action: Run `oncepaid jobs --failing`.

      - alert: OncepaidNeedsAttention
        expr: max by (what) (oncepaid_attention) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Waiting for a person: {{ $value }} ({{ $labels.what }})."
          action: Run `oncepaid status`, mend the cause, then run deploy/replay.sh.

      - alert: OncepaidStripeRefusesKey
        expr: sum by (endpoint) (increase(oncepaid_stripe_calls_total{status=~"401|403"}[2m])) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Stripe refuses the key on {{ $labels.endpoint }}. Jobs wait, and resume once it is accepted."
          action: Run `oncepaid doctor`.

      - alert: OncepaidStripeThrottles
        expr: sum(rate(oncepaid_stripe_calls_total{status="429"}[5m])) / sum(rate(oncepaid_stripe_calls_total[5m])) > 0.1
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Stripe throttles over a tenth of the calls, and may be throttling your Checkout too.
          action: Lower ONCEPAID_STRIPE_RPS.
