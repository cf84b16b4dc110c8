apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: classifier
spec:
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
  supportedModelFormats: [{name: linear, autoSelect: true}]
  protocolVersions: [v1]
  containers:
  - name: kserve-container
    image: image://classifier
    args: ["--model_name={{.Name}}"]
    readinessProbe:
      tcpSocket: {port: 8080}
      periodSeconds: 1
    resources:
      requests: {cpu: 50m, memory: 32Mi}
      limits: {cpu: 500m, memory: 256Mi}
