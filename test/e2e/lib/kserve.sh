# shellcheck shell=bash
# Installs KServe's API and, for the migration, its real manager.

# from_release PATTERN prints the objects of KServe's release whose Kind/name matches.
from_release() {
  awk -v pattern="^($1)\$" '
    function flush(i) {
      if (kind "/" name ~ pattern) { print "---"; for (i = 0; i < n; i++) print lines[i] }
      n = 0; kind = name = ""
    }
    BEGIN { n = 0 }
    /^---$/ { flush(); next }
    /^kind: / { kind = $2 }
    /^  name: / && !name { name = $2 }
    { lines[n++] = $0 }
    END { flush() }' "$(go list -m -f '{{.Dir}}/install/{{.Version}}/kserve.yaml' github.com/kserve/kserve)"
}

install_kserve_api() {
  step "Installing KServe's API"
  hack/install-kserve-api.sh >/dev/null
  kubectl patch clusterstoragecontainer default --type merge \
    --patch "{\"spec\": {\"container\": {\"image\": \"$(<"$IMAGES/initializer")\"}}}" >/dev/null
}

install_kserve() {
  step "Installing KServe's manager"
  local host=kserve-webhook-server-service.kserve.svc
  from_go github.com/kserve/kserve/cmd/manager
  kubectl create namespace kserve >/dev/null
  kubectl label namespace kserve control-plane=kserve-controller-manager >/dev/null
  openssl req -x509 -newkey rsa:2048 -nodes -days 7 -subj "/CN=$host" -addext "subjectAltName=DNS:$host" \
    -keyout "$E2E_STATE/kserve.key" -out "$E2E_STATE/kserve.crt" 2>/dev/null
  kubectl create secret tls kserve-webhook-server-cert --namespace kserve \
    --key "$E2E_STATE/kserve.key" --cert "$E2E_STATE/kserve.crt" >/dev/null

  from_release 'CustomResourceDefinition/inferencegraphs.*|ConfigMap/.*|Service(Account)?/kserve-(controller-manager|webhook-server-service)|.*Role(Binding)?/kserve-(manager|leader-election)-.*' |
    apply --filename -
  apply_settings kserve
  from_release Deployment/kserve-controller-manager |
    kubectl patch --local --filename - --output yaml --patch "$(render "$MANIFESTS/kserve-patch.yaml")" | apply --filename -
  install_kserve_webhooks
}

install_kserve_webhooks() {
  await kserve
  from_release '.*WebhookConfiguration/(inferenceservice|trainedmodel|(cluster)?servingruntime).serving.kserve.io' |
    sed -E "/caBundle:/d; s|^( *)clientConfig:|&\n\1  caBundle: $(base64 -w0 "$E2E_STATE/kserve.crt")|" | apply --filename -
  retry 60 kubectl create --dry-run=server --filename "$MANIFESTS/probe.yaml" >/dev/null
}
