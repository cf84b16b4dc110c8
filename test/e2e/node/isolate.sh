# shellcheck shell=bash
# Furnishes the node's new namespaces, so that nothing Kubernetes does reaches the machine.

# shadow FILE CONTENT hides a file behind one of our own.
shadow() {
  local copy=/run/shadow/${1//\//_}
  echo "$2" >"$copy"
  mount --bind "$copy" "$1"
}

isolate_mounts() {
  local controllers dir
  mount --make-rprivate /
  mount -t sysfs sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [[ -n $controllers ]] || continue
    dir=/sys/fs/cgroup/${controllers#name=}
    mkdir "$dir"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$dir"
  done </proc/self/cgroup

  mount -t tmpfs tmpfs /run
  mkdir /run/shadow
  for dir in /var/lib /var/log; do
    mkdir -p "$STATE$dir"
    mount --bind "$STATE$dir" $dir
  done

  hostname e2e-node
  shadow /etc/hosts "127.0.0.1 localhost"$'\n'"$NODE_IP e2e-node"
  shadow /etc/resolv.conf "nameserver $NODE_IP"
  # The kubelet would set these for the whole machine; it finds them set already.
  shadow /proc/sys/vm/overcommit_memory 1
  shadow /proc/sys/vm/panic_on_oom 0
  shadow /proc/sys/kernel/panic 10
  shadow /proc/sys/kernel/panic_on_oops 1
  shadow /proc/sys/kernel/keys/root_maxkeys 1000000
  shadow /proc/sys/kernel/keys/root_maxbytes 25000000
  mount --make-rshared /
}

# There is no default route: no packet can leave the namespace.
isolate_network() {
  ip link set lo up
  # A bridge without a fixed address takes a new one as pods come and go.
  ip link add cni0 address 02:00:0a:f4:00:01 type bridge
  ip address add "$NODE_IP/24" dev cni0
  ip link set cni0 up
  ip route add "$SERVICES" dev cni0
  sysctl --quiet net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
}
