#!/usr/bin/env bash
# Usage: uninstall.sh [--keep-finalizers]
# Removes Modelwright from kubectl's current cluster. Services, their pods and KServe's CRDs stay.
# Pass --keep-finalizers when KServe takes over: its finalizers have the same names.
set -euo pipefail

case ${1:-} in
"" | --keep-finalizers) ;;
*)
  echo "usage: uninstall.sh [--keep-finalizers]" >&2
  exit 2
  ;;
esac

# drop_finalizer RESOURCE FINALIZER removes that one finalizer from every object that has it.
drop_finalizer() {
  local namespace name index
  kubectl get "$1" --all-namespaces -o go-template='{{range $o := .items}}{{range $i, $f := .metadata.finalizers}}{{if eq $f "'"$2"'"}}{{$o.metadata.namespace}} {{$o.metadata.name}} {{$i}}{{"\n"}}{{end}}{{end}}{{end}}' |
    while read -r namespace name index; do
      kubectl patch "$1" "$name" --namespace "$namespace" --type=json --patch \
        "[{\"op\":\"test\",\"path\":\"/metadata/finalizers/$index\",\"value\":\"$2\"},{\"op\":\"remove\",\"path\":\"/metadata/finalizers/$index\"}]"
    done
}

# The webhook configurations fail closed, so they go before the pods that serve them.
ours=app.kubernetes.io/name=modelwright
kubectl delete mutatingwebhookconfigurations,validatingwebhookconfigurations --selector "$ours"
kubectl delete namespace modelwright-system --ignore-not-found
kubectl delete clusterrolebindings,clusterroles --selector "$ours"

if [[ ${1:-} != --keep-finalizers ]]; then
  drop_finalizer inferenceservices.serving.kserve.io inferenceservice.finalizers
  drop_finalizer trainedmodels.serving.kserve.io trainedmodel.finalizer
fi
