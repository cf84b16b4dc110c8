apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: iris
spec:
  predictor:
    model:
      modelFormat: {name: linear}
      storageUri: pvc://models/v1
  transformer:
    containers:
    - name: kserve-container
      image: image://transformer
      readinessProbe:
        tcpSocket: {port: 8080}
        periodSeconds: 1
