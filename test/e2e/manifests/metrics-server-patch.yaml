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
