# Workers for an existing Temporal and PostgreSQL. See docs/deployment.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: reckon
data:
  worker.yaml: |
    telemetry:
      listen: ":9090"
---
apiVersion: v1
kind: Service
metadata:
  name: reckon
spec:
  clusterIP: None
  selector: {app: reckon}
  ports:
    - {name: telemetry, port: 9090}
---
# A StatefulSet, since a run with a local workspace waits for the pod that has its volume.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: reckon
spec:
  serviceName: reckon
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: reckon}
  template:
    metadata:
      labels: {app: reckon}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: registry.example.com/reckon:VERSION
          args: [worker, --workspace-root, /workspaces, --config, /etc/reckon/worker.yaml]
          envFrom:
            - secretRef: {name: reckon}
          ports:
            - {name: telemetry, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: telemetry}
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: telemetry}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: telemetry}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/reckon, readOnly: true}
            - {name: state, mountPath: /data, subPath: data}
            - {name: state, mountPath: /workspaces, subPath: workspaces}
      volumes:
        - name: config
          configMap: {name: reckon}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
