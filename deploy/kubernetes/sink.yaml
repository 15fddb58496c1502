apiVersion: apps/v1
kind: Deployment
metadata:
  name: notestream-sink
spec:
  # They share each topic's partitions, of which a new topic has 6.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: notestream, app.kubernetes.io/component: sink}
  template:
    metadata:
      labels: {app.kubernetes.io/name: notestream, app.kubernetes.io/component: sink}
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
          args: [apply, --config, /etc/notestream/notestream.toml, --follow]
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
            - {name: secrets, mountPath: /run/secrets/notestream, readOnly: true}
      volumes:
        - {name: config, configMap: {name: notestream}}
        # A sink's position is in its target. This folder only takes large values on their way.
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: secrets
          secret:
            secretName: notestream
            defaultMode: 0440
            items: [{key: target-password, path: target-password}]
