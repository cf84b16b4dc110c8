# shellcheck shell=bash
# Uses the cluster in E2E_KUBECONFIG. node.sh has the same functions for a node of our own.

export KUBECONFIG=$E2E_KUBECONFIG

cluster_check() {
  [[ -n ${KO_DOCKER_REPO:-} ]] || die "set KO_DOCKER_REPO to a registry that the cluster can pull from"
  # Cases 7 and 8 uninstall things, so this must not be a cluster that serves models.
  [[ -z $(kubectl get namespace kserve modelwright-system knative-serving --ignore-not-found --output name) ]] ||
    die "the cluster already has KServe, Modelwright or Knative; name a throwaway one"
}

cluster_up() { mkdir -p "$E2E_STATE"; }

cluster_exec() { KO_DEFAULTBASEIMAGE=$KO_DOCKER_REPO/base "$@"; }

# with_gateway COMMAND... runs the command with traefik's address in E2E_GATEWAY.
with_gateway() (
  local log=$E2E_STATE/port-forward.log
  kubectl port-forward --namespace traefik service/public --address 127.0.0.1 :80 >"$log" &
  forwarder=$!
  trap 'kill "$forwarder"' EXIT
  retry 30 grep -q Forwarding "$log"
  E2E_GATEWAY=$(grep -om1 '127.0.0.1:[0-9]*' "$log") cluster_exec "$@"
)

cluster_down() {
  step "The cluster is yours, so what was installed in it stays"
  rm -rf "$E2E_STATE"
}
