# shellcheck shell=bash
# Runs a one-node cluster in namespaces of its own. node/init.sh is their first process.

# node_pid prints the id of that process. A recorded id is checked, as it may have been reused.
node_pid() {
  local parent
  parent=$(cat "$E2E_STATE/pid" 2>/dev/null) &&
    grep -qsF "$E2E_STATE" "/proc/$parent/cmdline" &&
    pgrep --parent "$parent"
}

cluster_check() {
  local otherwise="or name a cluster in E2E_KUBECONFIG"
  ((EUID == 0)) || die "a node needs root; run as root, $otherwise"
  [[ -d /sys/fs/cgroup/memory ]] || die "a node needs cgroup v1; boot with it, $otherwise"
  command -v kubelet >/dev/null || die "kubelet is missing; install micromamba, $otherwise"
  ! node_pid >/dev/null || die "a node is already up; remove it with test/e2e/run.sh down"
}

# enter_cgroups moves the calling shell into a new child of each of its cgroups, so that the
# kubelet's cgroups stay below ours and can be removed.
enter_cgroups() {
  local controllers path parent child
  while IFS=: read -r _ controllers path; do
    [[ -n $controllers ]] || continue
    parent=/sys/fs/cgroup/${controllers#name=}${path%/}
    child=$parent/modelwright-e2e-$$
    mkdir "$child"
    echo "$child" >>"$E2E_STATE/cgroups"
    if [[ $controllers == cpuset ]]; then
      cat "$parent/cpuset.cpus" >"$child/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$child/cpuset.mems"
    fi
    echo "$BASHPID" >"$child/cgroup.procs"
  done <<<"$(cat /proc/self/cgroup)"
}

cluster_up() {
  from_debian containerd runc containernetworking-plugins docker-registry iptables iproute2 conntrack \
    procps openssl
  from_conda coredns 1.8.4
  cluster_down # whatever a killed run left
  step "Starting the node"
  mkdir -p "$E2E_STATE/log"
  (
    enter_cgroups
    exec setsid unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc \
      test/e2e/node/init.sh "$E2E_STATE"
  ) </dev/null &>"$E2E_STATE/log/init.log" &
  echo $! >"$E2E_STATE/pid"
  disown
  retry 10 node_pid >/dev/null || true
  retry 180 node_settled || true
  if [[ ! -e $E2E_STATE/ready ]]; then
    tail -n 15 "$E2E_STATE"/log/*.log >&2
    die "the node did not start"
  fi
}

node_gone() { ! node_pid >/dev/null; }

node_settled() { [[ -e $E2E_STATE/ready ]] || node_gone; }

cluster_exec() {
  local pid
  pid=$(node_pid) || die "no node is up; start one with test/e2e/run.sh up"
  KUBECONFIG=$E2E_STATE/super-admin.conf KUBECACHEDIR=$E2E_STATE/kubectl GOPROXY=off \
    KO_DOCKER_REPO=localhost:5000/e2e KO_DEFAULTBASEIMAGE=localhost:5000/e2e/base \
    nsenter --target "$pid" --net --mount --pid --uts --ipc env --chdir "$PWD" "$@"
}

# with_gateway COMMAND... runs the command with traefik's address in E2E_GATEWAY.
with_gateway() {
  local address
  address=$(cluster_exec kubectl get service public --namespace traefik --output 'jsonpath={.spec.clusterIP}')
  E2E_GATEWAY=$address:80 cluster_exec "$@"
}

cluster_down() {
  local pid cgroup
  if pid=$(node_pid); then
    step "Removing the node"
    kill -KILL "$pid" # The kernel then ends every process in its PID namespace.
    retry 60 test ! -e "/proc/$pid"
  fi
  if [[ -e $E2E_STATE/cgroups ]]; then
    while read -r cgroup; do
      [[ ! -d $cgroup ]] || retry 20 find "$cgroup" -depth -type d -delete
    done <"$E2E_STATE/cgroups"
  fi
  rm -rf "$E2E_STATE"
}
