apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: notestream-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notestream-detector
spec:
  # A source has one detector, so the old pod ends before the new one starts.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: notestream, app.kubernetes.io/component: detector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: notestream, app.kubernetes.io/component: detector}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: notestream
          image: notestream:0.1.0
          args: [capture, --config, /etc/notestream/notestream.toml, --follow]
          ports:
            - {name: http, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/notestream, readOnly: true}
            - {name: state, mountPath: /var/lib/notestream}
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data, readOnly: true}
      volumes:
        - {name: config, configMap: {name: notestream}}
        - {name: state, persistentVolumeClaim: {claimName: notestream-state}}
        - {name: tmp, emptyDir: {}}
        # Your claim for the Notes databases. Being read-only also keeps fsGroup from changing their owner.
        - {name: data, persistentVolumeClaim: {claimName: notes-data, readOnly: true}}
