# Created as a dry run, to learn whether the admission webhooks answer.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: probe
  namespace: default
spec:
  predictor:
    model:
      modelFormat: {name: sklearn}
      storageUri: pvc://probe/model
