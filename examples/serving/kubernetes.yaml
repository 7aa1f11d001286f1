# The image of the Containerfile, on a volume of models. It needs the claim `models`, and the secret
# `ferrule` with the keys tls.crt, tls.key and token. A renewed certificate needs no restart.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ferrule}
spec:
  replicas: 2
  selector: {matchLabels: {app: ferrule}}
  template:
    metadata: {labels: {app: ferrule}}
    spec:
      # The grace, and then the longest request.
      terminationGracePeriodSeconds: 70
      containers:
        - name: ferrule
          image: ferrule
          imagePullPolicy: IfNotPresent
          args:
            - --strict-readiness
            - --grace=5
            - --log-format=json
            - --memory-limit=2048
            - --max-buffered=1024
            - --tls-cert=/secret/tls.crt
            - --tls-key=/secret/tls.key
            - --token-file=/secret/token
          ports:
            - {name: https, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
          readinessProbe: {httpGet: {path: /v2/health/ready, port: https, scheme: HTTPS}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /v2/health/live, port: https, scheme: HTTPS}}
          resources: {limits: {cpu: 4, memory: 4Gi}}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: secret, mountPath: /secret, readOnly: true}
      volumes:
        - {name: models, persistentVolumeClaim: {claimName: models}}
        - {name: secret, secret: {secretName: ferrule}}
---
apiVersion: v1
kind: Service
metadata: {name: ferrule}
spec:
  selector: {app: ferrule}
  ports:
    - {name: https, port: 8000}
    - {name: grpc, port: 8001}
