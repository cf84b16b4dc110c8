apiVersion: v1
kind: Namespace
metadata:
  name: samples
  labels:
    # Lets multi-model runtimes be autoscaled here.
    modelmesh-enabled: "true"
