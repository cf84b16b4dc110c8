# A predictor without storage is multi-model: its models come from TrainedModels.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: shared
spec:
  predictor:
    logger:
      mode: all
      url: http://logsink.$NAMESPACE
    model:
      modelFormat: {name: linear}
      args: [--model_name=]
      resources:
        limits: {memory: 256Mi}
