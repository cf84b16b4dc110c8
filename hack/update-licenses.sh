#!/usr/bin/env bash
# Usage: update-licenses.sh [FILE]
# Lists each module that the programs link, with its licences. Fails on a licence that it does not know.
set -euo pipefail
cd "$(dirname "$0")/.."
export LC_ALL=C

output=${1:-third_party/licenses.csv}

# identify prints the SPDX name of each licence whose wording is in the given files.
identify() {
  local text
  text=$(cat "$@" | tr -s '[:space:]' ' ')
  [[ $text != *"Apache License"* ]] || echo Apache-2.0
  if [[ $text == *"Redistribution and use in source and binary forms"* ]]; then
    if [[ $text == *"endorse or promote"* ]]; then echo BSD-3-Clause; else echo BSD-2-Clause; fi
  fi
  [[ $text != *"Permission to use, copy, modify, and"*"distribute this software for any"* ]] || echo ISC
  [[ $text != *"Permission is hereby granted, free of charge"* ]] || echo MIT
  [[ $text != *"Mozilla Public License"* ]] || echo MPL-2.0
}

modules=$(GOOS=linux GOARCH=amd64 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/... | sort -u)
rows=(module,version,licenses)
while read -r module version dir; do
  files=()
  for file in "$dir"/{LICEN[CS]E,License,COPYING}*; do
    [[ ! -f $file ]] || files+=("$file")
  done
  licenses=$(identify /dev/null "${files[@]}" | paste -sd ' ' -)
  if [[ -z $licenses ]]; then
    echo "update-licenses.sh: cannot tell the licence of $module from $dir" >&2
    exit 1
  fi
  rows+=("$module,$version,$licenses")
done <<<"$modules"
printf '%s\n' "${rows[@]}" >"$output"
