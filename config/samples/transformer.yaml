# A model behind a transformer. Like every service, it also gets the Service flowers-metrics,
# and its namespace gets the Istio Telemetry.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: flowers
  namespace: samples
spec:
  predictor:
    maxReplicas: 3
    model:
      modelFormat:
        name: sklearn
      storageUri: pvc://models/flowers
  transformer:
    containers:
      - name: kserve-container
        image: registry.example.com/flowers-transformer:1.0
