# shellcheck shell=bash
# Installs what a cluster offers to Modelwright. Others' manifests are read from their Go modules.

install_traefik() {
  step "Installing traefik"
  apply --filename "$(module_dir sigs.k8s.io/gateway-api)/config/crd/standard"
  retry 30 kubectl wait --for condition=Established crd/{gateways,gatewayclasses}.gateway.networking.k8s.io >/dev/null
  # Its Knative provider cannot start without Knative's CRDs.
  local filter=/knative/d
  if selected 2; then filter=; fi
  render "$MANIFESTS/traefik.yaml" | sed "$filter" | apply --filename -
  await traefik
}

install_knative() {
  step "Installing Knative Serving, and Istio's CRDs"
  local core networking
  core=$(module_dir knative.dev/serving)/config/core
  networking=$(module_dir knative.dev/networking)/config
  # A Go module holds no symbolic links, so Serving's lacks what it links from other modules.
  apply --filename="$core"/{300-resources,100-namespace.yaml} \
    --filename="$networking"/{ingress,serverlessservice,certificate,domain-claim,config-network}.yaml \
    --filename="$(module_dir knative.dev/caching)/config/image.yaml" \
    --filename="$(module_dir istio.io/api)/kubernetes/customresourcedefinitions.gen.yaml"
  retry 30 kubectl wait --for condition=Established crd/images.caching.internal.knative.dev >/dev/null
  configure knative-serving config-network '{"ingress-class": "traefik.ingress.networking.knative.dev"}'

  quiet_ko resolve --recursive --filename "$core" >"$E2E_STATE/knative.yaml"
  apply --filename "$E2E_STATE/knative.yaml"
  # Its own autoscalers would add pods while the node is busy.
  kubectl delete hpa --all --namespace knative-serving >/dev/null
  await knative-serving
  configure knative-serving config-domain '{"example.com": ""}'
  configure knative-serving config-deployment "{\"registries-skipping-tag-resolving\": \"${KO_DOCKER_REPO%%/*}\"}"
  configure knative-serving config-autoscaler '{"stable-window": "6s", "scale-to-zero-grace-period": "6s"}'
}

install_metrics_server() {
  step "Installing metrics-server"
  local overlay=$E2E_STATE/metrics-server
  mkdir -p "$overlay"
  (
    cd test/e2e/metrics-server || exit
    from_go sigs.k8s.io/metrics-server/cmd/metrics-server
    cp -r --no-preserve mode "$(module_dir sigs.k8s.io/metrics-server)/manifests/base" "$overlay"
  )
  render "$MANIFESTS/metrics-server.yaml" >"$overlay/kustomization.yaml"
  apply --kustomize "$overlay"
  kubectl wait --for condition=Available apiservice/v1beta1.metrics.k8s.io --timeout 3m >/dev/null
}
