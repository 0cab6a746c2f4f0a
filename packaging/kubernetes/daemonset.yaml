# One agent on each node. Set the image, and the Collector's address or none.
apiVersion: v1
kind: Namespace
metadata:
  name: stackline
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: stackline-agent
  namespace: stackline
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: stackline-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stackline-agent
    spec:
      hostPID: true
      # Gives the profiles the node's host name, and lets the kubelet reach the port on loopback.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: registry.example/stackline:0.1.0
          args:
            - --dir=/var/lib/stackline
            - --max-disk=1G
            - --metrics-port=9467
            - --label=k8s.node.name=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: OTEL_EXPORTER_OTLP_ENDPOINT
              value: http://otel-collector.observability:4318
          envFrom:
            # For OTEL_EXPORTER_OTLP_HEADERS and other secrets.
            - secretRef:
                name: stackline-agent
                optional: true
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The default profile forbids reading the processes of the host and of other pods.
            appArmorProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              # Where kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu, add SYS_ADMIN
              # and remove allowPrivilegeEscalation, which the API server refuses beside it.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG]
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
            limits:
              memory: 512Mi
          livenessProbe:
            httpGet:
              host: 127.0.0.1
              port: 9467
              path: /health
            periodSeconds: 30
            timeoutSeconds: 5
            failureThreshold: 5
          volumeMounts:
            - name: history
              mountPath: /var/lib/stackline
      volumes:
        - name: history
          hostPath:
            path: /var/lib/stackline
            type: DirectoryOrCreate
