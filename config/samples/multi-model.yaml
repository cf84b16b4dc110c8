# A predictor without storage serves the TrainedModels that name it, as far as its memory limit goes.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: shelf
  namespace: samples
spec:
  predictor:
    model:
      modelFormat:
        name: sklearn
      protocolVersion: v2
      resources:
        requests:
          memory: 1Gi
        limits:
          memory: 1Gi
---
apiVersion: serving.kserve.io/v1alpha1
kind: TrainedModel
metadata:
  name: churn
  namespace: samples
spec:
  inferenceService: shelf
  model:
    framework: sklearn
    storageUri: s3://models/churn
    memory: 256Mi
