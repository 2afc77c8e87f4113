# shellcheck shell=bash
# shellcheck disable=SC2034 # boot.sh and scripts/cluster use these too
# The local cluster's two nodes. node1 also has the control plane. node2 has namespaces of its own inside node1's.

NODE_IP=10.200.0.1
NODE2_IP=10.200.0.2
NODE1_PODS=10.244.0.0/17
NODE2_PODS=10.244.128.0/17
NODE2=$CLUSTER_STATE/node2
# Keeps pods off node2 unless they ask for it, so that cordoning or stopping it disturbs no others.
NODE2_TAINT=e2e.test/second-node:NoSchedule
CONTAINERD_SOCKETS=(/run/containerd/containerd.sock "$NODE2/containerd.sock")
# Exists only in the cluster's own mount namespace.
INSIDE=/run/kanidm-restore-cluster

# Nothing restarts a component, so `scripts/cluster status` checks each one on the list.
spawn() {
  echo "$1" >>components
  "$@" >>"log/$1.log" 2>&1 &
}

# isolate NAME: gives a node its name, and folders of its own under the working directory.
isolate() {
  echo "$1" >/proc/sys/kernel/hostname
  mount --make-rshared /
  mount -t tmpfs tmpfs /run
  # crun refuses a machine that has both versions of cgroups.
  if mountpoint -q /sys/fs/cgroup/unified; then umount /sys/fs/cgroup/unified; fi
  for dir in /var/lib/kubelet /var/lib/cni /var/log /tmp/hostpath_pv; do
    mkdir -p "$dir" "mnt$dir"; mount --bind "mnt$dir" "$dir"
  done
  # A node that was cut off may have left a record empty, and its pod could then never be removed.
  find /var/lib/cni -path '*/results/*' -empty -delete
  # The kubelet sets these for the whole machine; give it private copies.
  for knob in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    [ -e "/proc/sys/$knob" ] || continue
    cat "/proc/sys/$knob" >"mnt/${knob//\//_}"; mount --bind "mnt/${knob//\//_}" "/proc/sys/$knob"
  done
  ip link set lo up
  sysctl -qw net.ipv4.ip_forward=1
}

# write_node_config SUBNET SOCKET
write_node_config() {
  mkdir -p cni
  cat >cni/10-pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "$1", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
  cat >containerd.toml <<END
version = 2
root = "$PWD/containerd"
[grpc]
address = "$2"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:local"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
# Starting containers is much of the tests' work, and crun takes less processor time than runc.
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {BinaryName = "crun"}
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$PWD/cni"
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$2
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
resolvConf: ""
evictionHard: {nodefs.available: 100Mi}
imageGCHighThresholdPercent: 100
maxPods: 250
kubeAPIQPS: 200
kubeAPIBurst: 400
localStorageCapacityIsolation: false
volumeStatsAggPeriod: 1h
crashLoopBackOff: {maxContainerRestartPeriod: 10s}
# With in-place resizing on, the kubelet panics in doPodResizeAction when pods are force-deleted in quick succession.
featureGates: {KubeletCrashLoopBackOffMax: true, InPlacePodVerticalScaling: false}
END
}

# spawn_kubelet ADDRESS [FLAG...]
spawn_kubelet() {
  spawn kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --housekeeping-interval 1m --node-ip "$@"
}

# The process that holds node2's namespaces, as node1 numbers it.
node2_pid() { pgrep -f '^unshare .*scripts/cluster _node2'; }

start_node2() {
  local pid
  if node2_pid >/dev/null; then return; fi
  mkdir -p "$NODE2/log"
  rm -f "$NODE2/components"
  setsid unshare --net --mount --uts --pid --fork --kill-child --mount-proc "$ROOT/scripts/cluster" _node2 \
    </dev/null >"$NODE2/log/boot.log" 2>&1 &
  await "node2 to start" test -e "$NODE2/components"
  pid=$(node2_pid)
  ip link add to-node2 master node0 up type veth peer name eth0 netns "$pid"
  await "node2's containerd" ctr --address "${CONTAINERD_SOCKETS[1]}" version
  rm -f "$NODE2/stopped"
}

# As a power cut would: its pods end without a word, and its disk stays.
stop_node2() {
  local pid
  pid=$(node2_pid) || return 0
  touch "$NODE2/stopped"
  ip link delete to-node2
  pid=$(pgrep -P "$pid")
  kill -KILL "$pid"
  await "node2 to stop" test ! -e "/proc/$pid"
}

# It has no kube-proxy: its route to a Service's address leads through node1's.
boot_node2() {
  cd "$NODE2" || exit
  isolate node2
  write_node_config $NODE2_PODS "${CONTAINERD_SOCKETS[1]}"
  spawn containerd --config containerd.toml
  await "its link to node1" ip address add $NODE2_IP/24 dev eth0
  ip link set eth0 up
  ip route add default via $NODE_IP
  await containerd ctr --address "${CONTAINERD_SOCKETS[1]}" version
  GOGC=400 spawn_kubelet $NODE2_IP --register-with-taints $NODE2_TAINT
  stay
}

# For PID 1, which must not end, and must reap orphans.
stay() {
  while :; do wait || true; sleep 1; done
}
