apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: no-model
spec:
  predictor:
    model:
      modelFormat: {name: linear}
      storageUri: http://models.model-store/missing/model.json
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: no-image
spec:
  predictor:
    model:
      modelFormat: {name: linear}
      storageUri: http://models.model-store/v1/model.json
      image: localhost:5000/e2e/missing:1
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: no-room
spec:
  predictor:
    model:
      modelFormat: {name: linear}
      storageUri: http://models.model-store/v1/model.json
      resources:
        requests: {cpu: "10000"}
        limits: {cpu: "10000"}
