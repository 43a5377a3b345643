apiVersion: apps/v1
kind: Deployment
metadata:
  name: topcat-serve
spec:
  replicas: 2  # each uses one core, and they share nothing
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: stream-topcat
      app.kubernetes.io/component: serve
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8500"
    spec:
      enableServiceLinks: false  # they would set TOPCAT_SERVE_PORT to an address
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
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
        - name: serve
          image: stream-topcat
          args: [serve]
          envFrom:
            - configMapRef: {name: topcat-settings}
            - secretRef: {name: topcat-credentials, optional: true}
          env:
            - {name: TOPCAT_SERVE_HOST, value: 0.0.0.0}
            - name: TOPCAT_SERVE_TOKEN
              valueFrom:
                secretKeyRef: {name: topcat-serve, key: token}
          ports:
            - {name: http, containerPort: 8500}
          startupProbe:  # it listens once it has read the whole label log
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 450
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
        - {name: state, emptyDir: {}}  # a new pod reads the whole label log
---
apiVersion: v1
kind: Service
metadata:
  name: topcat-serve
spec:
  selector:
    app.kubernetes.io/name: stream-topcat
    app.kubernetes.io/component: serve
  ports:
    - {name: http, port: 8500}
