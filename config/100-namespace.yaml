apiVersion: v1
kind: Namespace
metadata:
  name: modelwright-system
  labels:
    app.kubernetes.io/name: modelwright
    pod-security.kubernetes.io/enforce: restricted
