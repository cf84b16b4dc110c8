#!/usr/bin/env bash
# Usage: init.sh STATE_DIR
# The node's first process: starts Kubernetes, creates STATE_DIR/ready, and stays.
set -euo pipefail
((BASHPID == 1)) || { echo "init.sh changes mounts and the network; only run.sh may start it" >&2 && exit 1; }
source test/e2e/lib/common.sh
source test/e2e/node/isolate.sh

readonly STATE=$1 CONFIG=$PWD/test/e2e/node PKI=/run/pki NODE_IP=10.244.0.1 SERVICES=10.96.0.0/16
export KUBECONFIG=$STATE/super-admin.conf KUBECACHEDIR=$STATE/kubectl

start() { "$@" &>"$STATE/log/$1.log" & }

start_control_plane() {
  kubeadm init phase certs all --config "$CONFIG/kubeadm.yaml"
  kubeadm init phase kubeconfig super-admin --config "$CONFIG/kubeadm.yaml" --kubeconfig-dir "$STATE"

  start etcd --data-dir /run/etcd
  # This etcd is too old for size estimates, which would fill the log with errors.
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $NODE_IP \
    --feature-gates SizeBasedListCostEstimate=false \
    --service-cluster-ip-range $SERVICES --authorization-mode RBAC --client-ca-file $PKI/ca.crt \
    --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --tls-cert-file $PKI/apiserver.crt --tls-private-key-file $PKI/apiserver.key \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file $PKI/sa.pub --service-account-signing-key-file $PKI/sa.key \
    --kubelet-preferred-address-types InternalIP \
    --kubelet-client-certificate $PKI/apiserver-kubelet-client.crt --kubelet-client-key $PKI/apiserver-kubelet-client.key \
    --proxy-client-cert-file $PKI/front-proxy-client.crt --proxy-client-key-file $PKI/front-proxy-client.key \
    --requestheader-client-ca-file $PKI/front-proxy-ca.crt --requestheader-allowed-names front-proxy-client \
    --requestheader-username-headers X-Remote-User --requestheader-group-headers X-Remote-Group \
    --requestheader-extra-headers-prefix X-Remote-Extra-
  retry 90 kubectl get --raw /readyz

  # The autoscaler's periods are short so that case 4 takes seconds, not minutes.
  start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --kube-api-qps 200 --kube-api-burst 400 \
    --root-ca-file $PKI/ca.crt --service-account-private-key-file $PKI/sa.key --flex-volume-plugin-dir /run/flex \
    --horizontal-pod-autoscaler-{sync-period=5s,downscale-stabilization=15s,cpu-initialization-period=10s,initial-readiness-delay=5s}
  start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false
}

start_runtime() {
  start docker-registry serve "$CONFIG/registry.yaml"
  mkdir /run/cni-config
  cp "$CONFIG/bridge.conflist" /run/cni-config
  start containerd --config "$CONFIG/containerd.toml"
}

start_node() {
  ln -s "$KUBECONFIG" /run/kubeconfig
  start kubelet --config "$CONFIG/kubelet.yaml" --kubeconfig "$KUBECONFIG" --node-ip $NODE_IP
  start kube-proxy --config "$CONFIG/kube-proxy.yaml"
  start coredns -conf "$CONFIG/Corefile"
  retry 60 kubectl wait --for condition=Ready "node/$(hostname)" --timeout 1s
  retry 60 kubectl get serviceaccount default
}

isolate_mounts
isolate_network
start_runtime
start_control_plane
start_node
touch "$STATE/ready"
wait
