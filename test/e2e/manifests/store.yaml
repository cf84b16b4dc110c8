# Serves the model files, in place of an object store.
apiVersion: v1
kind: Namespace
metadata: {name: model-store}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: models, namespace: model-store}
spec:
  selector:
    matchLabels: {app: models}
  template:
    metadata:
      labels: {app: models}
    spec:
      containers:
      - name: store
        image: image://store
---
apiVersion: v1
kind: Service
metadata: {name: models, namespace: model-store}
spec:
  selector: {app: models}
  ports: [{port: 80, targetPort: 8080}]
