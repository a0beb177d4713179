# Three workers of the fleet "sensors", on a Kafka that takes SCRAM over TLS.
#
# Not run on a cluster: this file is only checked against Kubernetes' schemas, and its
# settings and probes against the program. Build the image from the Dockerfile, put its
# name and your brokers below, and then:
#
#   kubectl create secret generic otstream-kafka --from-file=password --from-file=ca.pem
#   kubectl apply -f otstream.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: otstream
data:
  # Workers read this at start. After a change: kubectl rollout restart deployment/otstream
  otstream.yaml: |
    brokers: [kafka-1.example.com:9093, kafka-2.example.com:9093]
    name: sensors
    http: 0.0.0.0:8080
    topics:
      partitions: 6
      replicas: 3
    tls:
      enabled: true
      ca_file: /etc/kafka/ca.pem
    sasl:
      mechanism: scram-sha-512
      username: otstream
      password_file: /etc/kafka/password
    log:
      format: json
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: otstream
spec:
  replicas: 3 # workers beyond the source's partitions are idle
  selector:
    matchLabels: {app.kubernetes.io/name: otstream}
  template:
    metadata:
      labels: {app.kubernetes.io/name: otstream}
    spec:
      automountServiceAccountToken: false
      # A worker finishes its deliveries within half of session_timeout, and then leaves the group.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532 # the image's group, which may then read the secret
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: registry.example.com/otstream:v0.1.0
          args: [run, --config, /etc/otstream/otstream.yaml]
          env:
            - {name: GOMEMLIMIT, value: 900MiB}
          ports:
            - {name: http, containerPort: 8080} # also /metrics and the live page, without a password
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # A new fleet is not ready until both its source and its target have rows.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # Enough for one worker to own all six partitions, without keys: see "Sizing" in docs/operations.md.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/otstream, readOnly: true}
            - {name: kafka, mountPath: /etc/kafka, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: otstream}
        - name: kafka
          secret:
            secretName: otstream-kafka
            defaultMode: 0440
            items:
              - {key: password, path: password}
              - {key: ca.pem, path: ca.pem}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: otstream
spec:
  maxUnavailable: 1
  # Otherwise a fleet that waits for its first rows would hold up the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: otstream}
