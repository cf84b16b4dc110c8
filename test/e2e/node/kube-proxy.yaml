apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection:
  kubeconfig: /run/kubeconfig
mode: iptables
# The size of the connection table is the machine's setting.
conntrack:
  maxPerCore: 0
oomScoreAdj: 0
