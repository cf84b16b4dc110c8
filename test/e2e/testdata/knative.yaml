apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: iris
  annotations:
    serving.kserve.io/deploymentMode: Knative
spec:
  predictor:
    minReplicas: 0
    model:
      modelFormat: {name: linear}
      storageUri: http://models.model-store/v1/model.json
