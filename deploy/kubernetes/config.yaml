apiVersion: v1
kind: ConfigMap
metadata:
  name: notestream
data:
  # The detector and the sinks read the same file. Each reads only its own secrets.
  notestream.toml: |
    state = "/var/lib/notestream"
    brokers = "kafka:9092"
    listen = "0.0.0.0:9464"
    log-format = "json"

    [[source]]
    name = "crm"
    path = "/data/crm.nsf"

    [[target]]
    url = "postgresql://notestream@postgres:5432/warehouse"
    password = "file:/run/secrets/notestream/target-password"
---
# It has no address of its own, and lists every pod for Prometheus, also one that is not ready.
apiVersion: v1
kind: Service
metadata:
  name: notestream
  labels: {app.kubernetes.io/name: notestream}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: notestream}
  ports:
    - {name: http, port: 9464, targetPort: http}
