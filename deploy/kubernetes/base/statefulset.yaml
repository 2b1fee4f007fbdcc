apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir
spec:
  serviceName: weir-instances
  replicas: 3
  # Instances need no order. Updates still go one by one, and a pod that a bad update broke is replaced by the next.
  podManagementPolicy: Parallel
  # A newcomer is ready before it is given partitions. This leaves time for that, and for the probe to see it loading them.
  minReadySeconds: 15
  # The state can always be rebuilt from Kafka. After scaling down it is kept, so that scaling up replays less.
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Delete
    whenScaled: Retain
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be named WEIR_*
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: weir
      containers:
        - name: weir
          image: weir:dev
          args: [run]
          envFrom:
            - configMapRef: {name: weir-settings}
            - secretRef: {name: weir} # such as WEIR_SASL_PASSWORD
          env:
            - name: WEIR_JOB
              value: /etc/weir/job.yaml
            - name: WEIR_INSTANCE_ID
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: WEIR_HTTP_ADVERTISE
              value: $(POD_IP):8080 # on IPv6, "[$(POD_IP)]:8080"
            - name: WEIR_HTTP_TOKEN # named here too, so that no pod starts without it
              valueFrom:
                secretKeyRef: {name: weir, key: WEIR_HTTP_TOKEN}
          ports:
            - {name: http, containerPort: 8080}
          # It answers from the first moment, so a long restore needs no startup probe.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          # Weir sizes its buffers by the memory limit, and its workers by the CPU limit.
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: job, mountPath: /etc/weir, readOnly: true}
            - {name: state, mountPath: /var/lib/weir}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: job
          configMap: {name: weir-job}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
