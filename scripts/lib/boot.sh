# shellcheck shell=bash
# Starts the local cluster, from inside its namespaces. scripts/cluster is its command line.

# load_folder NAME DIR [CONFIG]: loads DIR as the one-layer image NAME.
load_folder() {
  local name=$1 root=$2 config=${3:-'{}'} work
  work=$(mktemp -d)
  tar -C "$root" --owner=0 --group=0 -cf "$work/layer.tar" .
  jq -n --arg layer "sha256:$(sha256sum <"$work/layer.tar" | cut -d' ' -f1)" --argjson config "$config" \
    --arg arch "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')" '{
    architecture: $arch, os: "linux", rootfs: {type: "layers", diff_ids: [$layer]},
    config: ({Env: ["PATH=/usr/sbin:/usr/bin:/sbin:/bin"]} + $config)
  }' >"$work/config.json"
  jq -n --arg name "$name" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' >"$work/manifest.json"
  tar -C "$work" -cf "$work/image.tar" manifest.json config.json layer.tar
  load_archive "$work/image.tar"
  rm -rf "$work"
}

load_archive() {
  local socket
  for socket in "${CONTAINERD_SOCKETS[@]}"; do
    ctr --address "$socket" -n k8s.io images import "$1" >/dev/null
  done
}

add_volumes() {
  local dir
  for _ in $(seq "$1"); do
    dir=$(mktemp -d /tmp/hostpath_pv/local-XXXXXX)
    jq -n --arg dir "$dir" '{apiVersion: "v1", kind: "PersistentVolume", metadata: {generateName: "local-"}, spec: {
      storageClassName: "local", capacity: {storage: "1Gi"}, accessModes: ["ReadWriteOnce"], local: {path: $dir},
      nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [
        {key: "kubernetes.io/hostname", operator: "In", values: ["node1"]}]}]}}}}'
  done | kubectl create -f - >/dev/null
}

connect_node1() {
  ip link add node0 type bridge; ip addr add "$NODE_IP"/24 dev node0; ip link set node0 up
  ip route add default dev node0 # leads nowhere; service addresses need a route before they are rewritten
  ip route add "$NODE2_PODS" via "$NODE2_IP"
}

write_credentials() {
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=cluster-ca -keyout ca.key -out ca.crt 2>/dev/null
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=kubernetes -keyout api.key -out api.crt \
    -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
    -addext "subjectAltName=IP:127.0.0.1,IP:$NODE_IP,IP:10.96.0.1,DNS:kubernetes.default.svc" 2>/dev/null
  local token; token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  kubectl config set-cluster local --server=https://"$NODE_IP":6443 --certificate-authority=ca.crt --embed-certs >/dev/null
  kubectl config set-credentials admin --token="$token" >/dev/null
  kubectl config set-context local --cluster=local --user=admin >/dev/null
  kubectl config use-context local >/dev/null
}

write_config() {
  cat >Corefile <<END
.:53 {
  bind $NODE_IP
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG local
    ttl 1
  }
}
END
  cat >audit.yaml <<END
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # The kubelet and the controllers are admin too. The benchmark times an operator from these writes of theirs.
  - level: Metadata
    users: [admin]
    verbs: [create, update, patch, delete]
    resources:
      - {group: "", resources: [pods, pods/status, pods/binding, persistentvolumeclaims, persistentvolumeclaims/status]}
      - {group: apps, resources: [statefulsets, statefulsets/status]}
      - {group: batch, resources: [jobs, jobs/status]}
  - {level: None, users: [admin, "system:apiserver"]}
  - {level: Metadata}
END
}

load_busybox_images() {
  mkdir -p busybox/bin; cp /bin/busybox busybox/bin/
  for applet in $(busybox --list); do [ -e "busybox/bin/$applet" ] || ln -s busybox "busybox/bin/$applet"; done
  load_folder localhost/busybox:local busybox
  load_folder localhost/pause:local busybox '{"Entrypoint": ["sh", "-c", "trap exit TERM; sleep 2147483647 & wait"]}'
}

add_storage_classes() {
  kubectl apply -f - >/dev/null <<END
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/host-path
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
END
}

boot() {
  cd "$CLUSTER_STATE" || exit
  isolate node1
  touch "$INSIDE"
  connect_node1
  write_credentials
  write_config
  write_node_config "$NODE1_PODS" "${CONTAINERD_SOCKETS[0]}"
  export GOGC=400 # tests are short of processor time, not of memory
  spawn etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  spawn containerd --config containerd.toml
  # The two features that are turned off need a newer etcd than conda-forge has, and retry without end.
  spawn kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$NODE_IP" --cert-dir "$CLUSTER_STATE" \
    --tls-cert-file api.crt --tls-private-key-file api.key --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-key-file api.key --service-account-signing-key-file api.key \
    --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range 10.96.0.0/16 \
    --kubelet-preferred-address-types InternalIP --allow-privileged --enable-priority-and-fairness=false \
    --feature-gates MutatingAdmissionPolicy=true,SizeBasedListCostEstimate=false,DetectCacheInconsistency=false \
    --runtime-config admissionregistration.k8s.io/v1beta1=true \
    --audit-policy-file audit.yaml --audit-log-path log/audit.jsonl --audit-log-maxsize 2000
  await containerd ctr version
  start_node2
  load_busybox_images
  await "the API server" kubectl get --raw /readyz
  spawn kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --service-account-private-key-file api.key --root-ca-file ca.crt --enable-hostpath-provisioner \
    --kube-api-qps 200 --kube-api-burst 400 --pvclaimbinder-sync-period 3s \
    --controllers '*,-endpoints-controller,-endpointslice-mirroring-controller'
  spawn kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
  spawn_kubelet "$NODE_IP"
  spawn kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr 10.244.0.0/16 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  spawn coredns -conf Corefile
  add_storage_classes
  await "the nodes" kubectl wait node/node1 node/node2 --for condition=Ready --timeout 1s
  await "the default service account" kubectl get serviceaccount default
  touch ready
  stay
}
