apiVersion: v1
kind: ConfigMap
metadata:
  name: prometheus
data:
  # What the Prometheus operator would make of the ServiceMonitor: select by label and port name.
  prometheus.yaml: |
    scrape_configs:
    - job_name: models
      scrape_interval: 1s
      kubernetes_sd_configs:
      - role: endpoints
        namespaces: {names: [$NAMESPACE]}
      relabel_configs:
      - action: keep
        source_labels: [__meta_kubernetes_service_label_name, __meta_kubernetes_endpoint_port_name]
        regex: iris-metrics;classifier-metrics
      - source_labels: [__meta_kubernetes_service_name]
        target_label: service
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: prometheus
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: default, namespace: $NAMESPACE}]
---
apiVersion: v1
kind: Pod
metadata:
  name: prometheus
  labels: {app: prometheus}
spec:
  containers:
  - name: prometheus
    image: image://prometheus
    args: [--config.file=/config/prometheus.yaml, --storage.tsdb.path=/tmp/data]
    volumeMounts: [{name: config, mountPath: /config}]
  volumes:
  - name: config
    configMap: {name: prometheus}
---
apiVersion: v1
kind: Service
metadata:
  name: prometheus
spec:
  selector: {app: prometheus}
  ports: [{port: 9090}]
