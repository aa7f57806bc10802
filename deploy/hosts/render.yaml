services:
  - type: web
    name: oncepaid
    runtime: docker
    dockerfilePath: deploy/Dockerfile
    # A free service sleeps, and then nothing is retried.
    plan: starter
    healthCheckPath: /readyz
    envVars:
      - { key: DATABASE_URL, sync: false }
      - { key: STRIPE_SECRET_KEY, sync: false }
      - { key: STRIPE_WEBHOOK_SECRET, sync: false }
      - { key: ONCEPAID_CONFIG_TEXT, sync: false }
      - { key: ONCEPAID_API_TOKEN, generateValue: true }
      - { key: ONCEPAID_CLIENT_IP_HEADER, value: CF-Connecting-IP }
