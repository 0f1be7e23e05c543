# Three members, for Kubernetes 1.31 or later. Push the image of deploy/Dockerfile, name it below, and:
#
#   kubectl create secret generic latchd \
#     --from-literal=cluster-secret="$(openssl rand -hex 32)" \
#     --from-literal=admin-password="$(openssl rand -hex 16)"
#   kubectl apply -f deploy/kubernetes.yaml
#
# Once it serves, make sure that pods with new volumes never start an empty cluster:
#
#   kubectl set env statefulset/latchd LATCHD_JOIN=true
apiVersion: v1
kind: Service
metadata:
  name: latchd
spec:
  selector: { app.kubernetes.io/name: latchd }
  ports:
    - { name: client, port: 2181 }
---
apiVersion: v1
kind: Service
metadata:
  name: latchd-peers
spec:
  clusterIP: None
  # A member is ready only with a quorum, so its peers must find it before that.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: latchd }
  ports:
    - { name: peer, port: 2888 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: latchd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: latchd }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: latchd
spec:
  serviceName: latchd-peers
  replicas: 3
  ordinals: { start: 1 }
  # The first member cannot become ready alone. Updates still go one member at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: { app.kubernetes.io/name: latchd }
  template:
    metadata:
      labels: { app.kubernetes.io/name: latchd }
    spec:
      automountServiceAccountToken: false
      # They would add variables that start with LATCHD_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: latchd }
      containers:
        - name: latchd
          image: latchd:0.2.0
          args:
            - serve
            - --id=$(ORDINAL)
            - --members=1=latchd-1.latchd-peers:2888,2=latchd-2.latchd-peers:2888,3=latchd-3.latchd-peers:2888
            - --peer-listen=0.0.0.0:2888
            - --advertise=latchd-$(ORDINAL).latchd-peers.$(NAMESPACE).svc:2181
            - --http-hosts=latchd,latchd.$(NAMESPACE),latchd.$(NAMESPACE).svc
            - --metrics-listen=0.0.0.0:7000
            - --cluster-secret-file=/etc/latchd/cluster-secret
            - --admin-password-file=/etc/latchd/admin-password
            - --log-format=json
          env:
            - name: ORDINAL
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" }
            - name: NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
          ports:
            - { name: client, containerPort: 2181 }
            - { name: peer, containerPort: 2888 }
            - { name: metrics, containerPort: 7000 }
          # Loading a large tree takes a while.
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
          resources:
            requests: { cpu: 500m, memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/latchd }
            - { name: secrets, mountPath: /etc/latchd, readOnly: true }
      volumes:
        - name: secrets
          secret: { secretName: latchd }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
