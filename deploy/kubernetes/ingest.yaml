apiVersion: apps/v1
kind: Deployment
metadata:
  name: oncepaid-ingest
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: oncepaid-ingest }
  template:
    metadata:
      labels: { app.kubernetes.io/name: oncepaid-ingest }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9090" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 50
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: oncepaid-ingest }
      # Migrations take a lock and are repeatable, so every pod may run them.
      initContainers:
        - name: migrate
          image: oncepaid
          command: [oncepaid, migrate, --yes]
          envFrom: [{ secretRef: { name: oncepaid-ingest } }]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      containers:
        - name: ingest
          image: oncepaid
          command: [oncepaid-ingest]
          envFrom: [{ secretRef: { name: oncepaid-ingest } }]
          env: [{ name: ONCEPAID_LOG_FORMAT, value: json }]
          ports:
            - { name: http, containerPort: 8080 }
            - { name: metrics, containerPort: 9090 }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 3
          lifecycle:
            # Keeps answering until the balancer has heard that this pod is going.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext: *confined
---
apiVersion: v1
kind: Service
metadata:
  name: oncepaid
spec:
  selector: { app.kubernetes.io/name: oncepaid-ingest }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: oncepaid-ingest
spec:
  minAvailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: oncepaid-ingest }
---
# Only what needs no token is public. An app in the cluster reaches the rest of /v1 through the Service.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: oncepaid
spec:
  tls: [{ hosts: [pay.example.com], secretName: oncepaid-tls }]
  rules:
    - host: pay.example.com
      http:
        paths:
          - path: /webhooks/stripe
            pathType: Prefix
            backend: &ingest
              service: { name: oncepaid, port: { name: http } }
          - { path: /v1/licenses, pathType: Prefix, backend: *ingest }
          - { path: /thanks, pathType: Exact, backend: *ingest }
          - { path: /recover, pathType: Exact, backend: *ingest }
          - { path: /statusz, pathType: Exact, backend: *ingest }
