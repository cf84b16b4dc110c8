# Runs KServe's manager from our build, without its metrics proxy and start-up delays.
spec:
  template:
    spec:
      containers:
      - name: kube-rbac-proxy
        $patch: delete
      - name: manager
        image: image://manager
        command: null
        args: [--leader-elect]
        readinessProbe: {initialDelaySeconds: 0, periodSeconds: 1}
        resources:
          limits: null
