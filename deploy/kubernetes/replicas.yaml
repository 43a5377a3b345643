apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: topcat
spec:
  serviceName: topcat
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: stream-topcat
      app.kubernetes.io/component: replica
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      enableServiceLinks: false  # they would set TOPCAT_DESK_PORT to an address
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30  # above stop_grace_seconds
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: kernels  # Numba reads the image's compiled kernels only from a writable folder
          image: stream-topcat
          command: [cp, -R, /var/cache/topcat/., /kernels]
          volumeMounts:
            - {name: kernels, mountPath: /kernels}
          securityContext: &confined
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      containers:
        - name: replica
          image: stream-topcat
          args: [run]
          envFrom:
            - configMapRef: {name: topcat-settings}
            - secretRef: {name: topcat-credentials, optional: true}
          env:
            - name: TOPCAT_REPLICA_ID  # stable over restarts, so that a new pod fences its predecessor
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: state, mountPath: /var/lib/topcat}
            - {name: kernels, mountPath: /var/cache/topcat}
            - {name: tmp, mountPath: /tmp}
          securityContext: *confined
      volumes:
        - {name: kernels, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:  # a cache: losing it costs only a slower start
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: topcat
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # a replica that is catching up must still be scraped
  selector:
    app.kubernetes.io/name: stream-topcat
    app.kubernetes.io/component: replica
  ports:
    - {name: http, port: 9464}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: topcat
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: stream-topcat
      app.kubernetes.io/component: replica
