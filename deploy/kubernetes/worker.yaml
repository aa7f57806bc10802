apiVersion: apps/v1
kind: Deployment
metadata:
  name: oncepaid-worker
spec:
  # autoscaling.yaml sets the number of replicas.
  selector:
    matchLabels: { app.kubernetes.io/name: oncepaid-worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: oncepaid-worker }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9090" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: migrate
          image: oncepaid
          command: [oncepaid, migrate, --yes]
          envFrom: [{ secretRef: { name: oncepaid-worker } }]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      containers:
        - name: worker
          image: oncepaid
          command: [oncepaid-worker]
          envFrom: [{ secretRef: { name: oncepaid-worker } }]
          env: [{ name: ONCEPAID_LOG_FORMAT, value: json }]
          ports: [{ name: metrics, containerPort: 9090 }]
          volumeMounts: [{ name: config, mountPath: /etc/oncepaid, readOnly: true }]
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 3
          resources:
            requests: { cpu: 100m, memory: 96Mi }
            limits: { memory: 512Mi }
          securityContext: *confined
      volumes:
        - name: config
          configMap: { name: oncepaid-config }
