# Needs KEDA 2. It counts due jobs in Postgres: RabbitMQ's queues stay empty however far behind the workers are,
# because a message is only a hint and is acknowledged on arrival.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: oncepaid-worker
spec:
  scaleTargetRef: { name: oncepaid-worker }
  # Never zero: a waiting buyer, the scheduled reconcile and the backlog metrics all need a worker.
  minReplicaCount: 1
  # Workers share one Stripe budget, so more of them help only with hooks and deliveries.
  maxReplicaCount: 4
  triggers:
    - type: postgresql
      authenticationRef: { name: oncepaid-database }
      metadata:
        query: select count(*) from (select from oncepaid.jobs where run_at <= now() limit 10000) as due
        targetQueryValue: "1000"
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: oncepaid-database
spec:
  secretTargetRef:
    - { parameter: connection, name: oncepaid-worker, key: DATABASE_URL }
