#!/usr/bin/env bash
# Creates KServe's CRDs, bundled runtimes and default storage container in kubectl's current cluster.
# Whatever the cluster already has is left as it is.
set -euo pipefail
manifests=$(dirname "$0")/kserve-manifests.sh

create_missing() {
  local output
  if ! output=$(kubectl create -f - 2>&1); then
    if grep -v -e ' created$' -e '(AlreadyExists)' -e '^Warning: ' <<<"$output" >&2; then
      return 1
    fi
  fi
  sed -E 's/^.*\(AlreadyExists\).*: (.*) already exists$/\1 kept/' <<<"$output"
}

"$manifests" crds | create_missing
kubectl wait --for=condition=Established --timeout=60s \
  crd/{inferenceservices,trainedmodels,servingruntimes,clusterservingruntimes,clusterstoragecontainers}.serving.kserve.io >/dev/null
"$manifests" runtimes | create_missing
