# A ModelMesh runtime that scales from 1 to 4 pods while a model needs it, and to 0 when none does.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: onnx-pool
  namespace: samples
  annotations:
    serving.kserve.io/autoscalerClass: hpa
    serving.kserve.io/max-scale: "4"
    serving.kserve.io/targetUtilizationPercentage: "70"
spec:
  multiModel: true
  supportedModelFormats:
    - name: onnx
      autoSelect: true
  containers:
    - name: server
      image: registry.example.com/onnx-server:1.0
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: digits
  namespace: samples
  annotations:
    serving.kserve.io/deploymentMode: ModelMesh
spec:
  predictor:
    model:
      modelFormat:
        name: onnx
      storageUri: s3://models/digits
