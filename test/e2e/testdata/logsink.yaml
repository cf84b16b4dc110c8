apiVersion: v1
kind: Pod
metadata:
  name: logsink
  labels: {app: logsink}
spec:
  containers:
  - name: logsink
    image: image://logsink
---
apiVersion: v1
kind: Service
metadata:
  name: logsink
spec:
  selector: {app: logsink}
  ports: [{port: 80, targetPort: 8080}]
