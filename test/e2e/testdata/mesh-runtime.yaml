apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: mesh
  annotations:
    serving.kserve.io/autoscalerClass: hpa
    serving.kserve.io/max-scale: "2"
spec:
  multiModel: true
  supportedModelFormats: [{name: linear-mesh, autoSelect: true}]
  containers:
  - name: classifier
    image: image://classifier
---
# The rest stands in for what ModelMesh would make.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: modelmesh-serving-mesh
spec:
  selector:
    matchLabels: {app: mesh}
  template:
    metadata:
      labels: {app: mesh}
    spec:
      containers:
      - name: classifier
        image: image://classifier
        resources:
          requests: {cpu: 50m}
---
apiVersion: v1
kind: Service
metadata:
  name: mesh
spec:
  selector: {app: mesh}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: mesh
spec:
  ingressClassName: traefik
  rules:
  - host: $NAMESPACE.example.com
    http:
      paths:
      - path: /
        pathType: Prefix
        backend:
          service: {name: mesh, port: {number: 80}}
