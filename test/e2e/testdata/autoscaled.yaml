apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: iris
spec:
  predictor:
    maxReplicas: 2
    scaleMetric: cpu
    scaleTarget: 80
    model:
      modelFormat: {name: linear}
      storageUri: http://models.model-store/v1/model.json
