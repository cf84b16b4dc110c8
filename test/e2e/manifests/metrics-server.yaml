# A kustomization of metrics-server's own manifests: our build, and fresher metrics.
resources: [base]
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: metrics-server, namespace: kube-system}
    spec:
      template:
        spec:
          containers:
          - name: metrics-server
            image: image://metrics-server
            args:
            - --cert-dir=/tmp
            - --secure-port=10250
            - --kubelet-preferred-address-types=InternalIP
            - --kubelet-insecure-tls
            - --metric-resolution=10s
            - --kubelet-request-timeout=5s # It must be below the resolution.
            readinessProbe: {initialDelaySeconds: 0, periodSeconds: 1}
