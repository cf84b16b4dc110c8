apiVersion: serving.kserve.io/v1alpha1
kind: TrainedModel
metadata:
  name: first
spec:
  inferenceService: shared
  model:
    framework: linear
    memory: 16Mi
    storageUri: http://models.model-store/v1/model.json
---
apiVersion: serving.kserve.io/v1alpha1
kind: TrainedModel
metadata:
  name: second
spec:
  inferenceService: shared
  model:
    framework: linear
    memory: 16Mi
    storageUri: http://models.model-store/v2/model.json
