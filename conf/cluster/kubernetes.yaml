# Runs the image that this folder's Dockerfile builds. It needs no preStop hook: drain_delay in
# lastcall.ini keeps the pod accepting until it has been taken out of the Service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app: app
  template:
    metadata:
      labels:
        app: app
    spec:
      # More than shutdown_timeout.
      terminationGracePeriodSeconds: 30
      # With the container's, this meets the restricted Pod Security Standard.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: app
          image: app  # the name you pushed it under
          ports:
            - name: http
              containerPort: 8080
            - name: lastcall
              containerPort: 9090
          # Two failed probes take less than drain_delay.
          readinessProbe:
            httpGet:
              path: /ready
              port: lastcall
            periodSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet:
              path: /live
              port: lastcall
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: app
spec:
  selector:
    app: app
  ports:
    - port: 80
      targetPort: http
