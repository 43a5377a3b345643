apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: topcat-desk
spec:
  serviceName: topcat-desk
  replicas: 1  # never more: the desk keeps in memory which editor holds which task
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: stream-topcat
      app.kubernetes.io/component: desk
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8400"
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
        - name: desk
          image: stream-topcat
          args: [desk]
          envFrom:
            - configMapRef: {name: topcat-settings}
            - secretRef: {name: topcat-credentials, optional: true}
          env:
            - {name: TOPCAT_DESK_HOST, value: 0.0.0.0}
            - name: TOPCAT_DESK_TOKEN
              valueFrom:
                secretKeyRef: {name: topcat-desk, key: token}
          ports:
            - {name: http, containerPort: 8400}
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
            requests: {cpu: 500m, memory: 2Gi}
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
  name: topcat-desk
spec:
  selector:
    app.kubernetes.io/name: stream-topcat
    app.kubernetes.io/component: desk
  ports:
    - {name: http, port: 8400}
