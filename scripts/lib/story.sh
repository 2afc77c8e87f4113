#!/usr/bin/env bash
# What scripts/demo shows, on kubectl's current cluster.
# Takes OPERATOR_IMAGE, SERVER_IMAGE, SERVER_NAME, SHELL_IMAGE and KEEP from the environment.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=scripts/lib/kanidm.sh
source "$ROOT/scripts/lib/kanidm.sh"

NAMESPACE=kanidm-demo-$(openssl rand -hex 3)
MEMBERS=(idm-0 idm-1 idm-2)
CRD=crd/kanidmrestores.kanidm-restore.dev

chapter() { echo && say "$*"; }
indent() { sed 's/^/    /'; }
show_people() { for member in "${MEMBERS[@]}"; do echo "$member has: $(people "$member")"; done | indent; }

clean_up() {
  say "Cleaning up"
  exec >/dev/null 2>&1
  # The restore first, while its operator still runs.
  k delete job report --ignore-not-found
  k delete kdr --all --timeout 5m
  k delete statefulset idm --ignore-not-found
  k delete pod --selector app=idm --grace-period 1 --wait=false
  kubectl delete namespace "$NAMESPACE" --ignore-not-found --timeout 5m
  if $own_crd && [ -z "$(kubectl get kdr --all-namespaces -o name)" ]; then kubectl delete "$CRD"; fi
}

# plugin ARGUMENT...: shows a command of the plugin and what it prints, which is also left in $printed.
plugin() {
  echo "\$ kubectl kanidm-restore $*" | indent
  printed=$(kubectl kanidm-restore "$@" --namespace "$NAMESPACE" 2>&1) || die "$printed"
  indent <<<"$printed"
}

# follow NAME CONDITION: prints each step of that restore until the jq CONDITION holds of its status.
follow() {
  local status line shown='' deadline=$((SECONDS + 900))
  while ((SECONDS < deadline)); do
    status=$(k get kdr "$1" -o json | jq '.status // {}')
    line=$(jq -r '"\(.phase // "Pending") \(.reason // "")"' <<<"$status")
    [ "$line" = "$shown" ] || printf '    %3d s  %s\n' $((SECONDS - began)) "$line"
    shown=$line
    if jq -e "$2" <<<"$status" >/dev/null; then return; fi
    [[ $line != Failed* ]] || die "the restore failed: $(jq -r .message <<<"$status")"
    sleep 0.5
  done
  die "the restore is still $line: $(jq -r .message <<<"$status")"
}

check_members() {
  chapter "Asking each member"
  show_people
  for member in "${MEMBERS[@]}"; do
    has_people "$member" "person-a person-c" || die "$member does not have the merged data"
    api "$member" GET group/staff/_attr/member | grep -q person-a || die "person-a is not in staff on $member"
  done
}

own_crd=true
if kubectl get "$CRD" >/dev/null 2>&1; then own_crd=false; fi
[ -n "$KEEP" ] || at_exit clean_up

chapter "Deploying three Kanidm members in the namespace $NAMESPACE"
echo "The server is $SERVER_NAME." | indent
"$ROOT/scripts/members" "$NAMESPACE" ${#MEMBERS[@]}

chapter "Installing the chart, limited to this namespace"
helm install kanidm-restore-operator "$CHART" --namespace "$NAMESPACE" --wait --timeout 5m \
  --set-string "image.repository=${OPERATOR_IMAGE%:*},image.tag=${OPERATOR_IMAGE##*:}" \
  --set "namespaces={$NAMESPACE},crds.install=$own_crd" >/dev/null
k get pods | indent

chapter "Adding person-a to the group staff, and person-b, and taking a backup"
add_person idm-0 person-a
add_person idm-0 person-b
api idm-0 POST group '{"attrs": {"name": ["staff"], "member": ["person-a"]}}' >/dev/null
kanidmd_on idm-0 scripting backup /data/backup.json.gz >/dev/null 2>&1

chapter "The day: person-b leaves, person-c is hired, and person-a is deleted by mistake"
delete_person idm-0 person-b
add_person idm-2 person-c
delete_person idm-0 person-a
for member in "${MEMBERS[@]}"; do await "the mistake to reach $member" has_people "$member" person-c; done
show_people

chapter "Something is wrong: person-a cannot log in. What has happened?"
plugin log idm
change=$(awk '/person-a was deleted/ {print $1}' <<<"$printed")
[ -n "$change" ] || die "the log does not have the deletion"

chapter "Reverting that one change. The secondaries serve throughout, and pull it"
began=$SECONDS
plugin revert idm --change "$change" --name mend --yes --no-wait
follow mend '.phase == "Completed"'
k get kdr mend -o jsonpath='{.status.message}{"\n"}' | indent
check_members

chapter "Running a Job whose finished pod will still use the PVC of idm-1"
# It must run beside the member, in case the volume attaches to one node at a time.
k create -f - >/dev/null <<END
apiVersion: batch/v1
kind: Job
metadata: {name: report}
spec:
  template:
    spec:
      restartPolicy: Never
      nodeName: $(k get pod idm-1 -o jsonpath='{.spec.nodeName}')
      containers: [{name: report, image: "$SHELL_IMAGE", command: ["true"], volumeMounts: [{name: data, mountPath: /data}]}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data-idm-1}}]
END
k wait job/report --for condition=Complete --timeout 5m >/dev/null

chapter "Rebuilding the secondaries, which replaces their PVCs as a whole restore does"
began=$SECONDS
plugin rebuild idm --name refill --yes --no-wait
follow refill '.reason == "ReplicaCleanupBlocked"'

chapter "The PVC is stuck in Terminating. From kubectl describe kdr refill:"
has_warning() { [ -n "$(k get events --field-selector reason=ReplicaCleanupBlocked -o name)" ]; }
await "the Warning event" has_warning
k describe kdr refill | sed -n '/^  Blockers:/,/^  [A-Z]/{/^  Blockers:/p;/^  [A-Z]/!p}; /^Events:/,$p' | indent
echo && echo "Meanwhile the primary serves, and has: $(people idm-0)" | indent

chapter "Unblocking it: kubectl delete job report"
k delete job report >/dev/null
follow refill '.phase == "Completed"'
k get kdr refill -o jsonpath='{.status.message}{"\n"}' | indent
check_members
add_person idm-2 person-d
for member in "${MEMBERS[@]}"; do await "a new write to reach $member" has_people "$member" "person-a person-c person-d"; done
echo "A new write on idm-2 has reached them all." | indent

chapter "person-a is back in staff, person-c is kept, and person-b stays deleted. The server was $SERVER_NAME."
