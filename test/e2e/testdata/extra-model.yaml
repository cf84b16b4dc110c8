apiVersion: serving.kserve.io/v1alpha1
kind: TrainedModel
metadata:
  name: extra
spec:
  inferenceService: iris
  model:
    framework: linear
    memory: 16Mi
    storageUri: http://models.model-store/v1/model.json
