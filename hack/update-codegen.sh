#!/usr/bin/env bash
# Regenerates pkg/client/injection from KServe's clientset. With an argument, writes there instead.
set -euo pipefail
cd "$(dirname "$0")/.."

out=${1:-pkg/client/injection}
kserve=github.com/kserve/kserve/pkg
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

go tool injection-gen \
  --input-dirs "$kserve/apis/serving/v1alpha1,$kserve/apis/serving/v1beta1" \
  --versioned-clientset-package "$kserve/client/clientset/versioned" \
  --external-versions-informers-package "$kserve/client/informers/externalversions" \
  --listers-package "$kserve/client/listers" \
  --force-genreconciler-kinds InferenceService,TrainedModel \
  --go-header-file /dev/null \
  --output-package modelwright.dev/modelwright/pkg/client/injection \
  --output-dir "$scratch"

# The generator covers every kind in KServe's API; keep the packages that we use.
rm -rf "$out"
for package in client informers/factory \
  {informers,reconciler}/serving/{v1beta1/inferenceservice,v1alpha1/trainedmodel} \
  informers/serving/v1alpha1/{servingruntime,clusterservingruntime,clusterstoragecontainer}; do
  for dir in "$package" "$package/fake"; do
    if [[ -d $scratch/$dir ]]; then
      mkdir -p "$out/$dir"
      cp "$scratch/$dir"/*.go "$out/$dir"
    fi
  done
done
