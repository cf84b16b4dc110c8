apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: /run/pki/ca.crt
authorization:
  mode: AlwaysAllow
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
clusterDNS: [10.244.0.1]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /run/flex
# The disk is the machine's, and may be nearly full.
evictionHard:
  memory.available: 100Mi
imageGCHighThresholdPercent: 100
# A changed models.json reaches the agent at the next sync.
syncFrequency: 3s
